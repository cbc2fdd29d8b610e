from openadmix.cli import main

main()
