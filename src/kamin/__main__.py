from kamin.cli import main

main()
