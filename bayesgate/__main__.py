from bayesgate.cli.main import main

main(prog_name="bayesgate")
