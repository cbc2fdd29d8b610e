from openadmix.cli import main

main(prog_name="openadmix")
