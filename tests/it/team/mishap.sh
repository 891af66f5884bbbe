# Stands before git. Push number $AT meets with $MISHAP, and reports a failure.
case " $* " in
*' fetch '*)
    if [ "$(count dark)" -gt "$(count refused)" ]; then mark refused; exit 128; fi
    ;;
*' push '*)
    mark push
    if [ "$(count push)" = "$AT" ]; then
        for word; do
            shift
            case $MISHAP:$word in
            only-state:*:refs/heads/*) ;;
            only-branch:*:refs/progression/*) ;;
            *) set -- "$@" "$word" ;;
            esac
        done
        case $MISHAP in
        fails) ;;
        # The fetch that would read it back fails too.
        lost-with-the-remote) git "$@" >/dev/null; mark dark ;;
        *) git "$@" >/dev/null ;;
        esac
        echo 'fatal: the remote end hung up unexpectedly' >&2
        exit 128
    fi
    ;;
esac
