from upriver.cli import main

main()
