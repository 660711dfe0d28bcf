from hpopt.cli import main

main(prog_name="hpopt")
