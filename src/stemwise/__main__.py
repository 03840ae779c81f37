from stemwise.cli.app import main

main()
