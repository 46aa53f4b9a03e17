from coldstart_ls.cli import main

main()
