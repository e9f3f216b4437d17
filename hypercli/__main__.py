from hypercli.cli.app import main

main()
