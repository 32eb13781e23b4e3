from optionpde.cli import app

app(prog_name="optionpde")
