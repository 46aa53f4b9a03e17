"""The process in which `coldstart up` runs Label Studio."""

from coldstart_ls.lifeline import end_with_parent

if __name__ == "__main__":
    end_with_parent()
    from label_studio.server import main

    main()
