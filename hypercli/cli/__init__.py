"""The commands: parse, call, print. Nothing else imports typer or rich."""
