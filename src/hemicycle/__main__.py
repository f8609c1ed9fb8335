from hemicycle.cli.main import run

run()
