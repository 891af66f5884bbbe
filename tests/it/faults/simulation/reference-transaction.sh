# Makes the server fail once, in the way that the file `fate` says, after letting some pushes pass.
[ -e "$WORLD/fate" ] || exit 0
read -r fate passes <"$WORLD/fate"
updates=$(cat)

undo() {
    echo "$updates" | grep " refs/$1/" | while read -r old new ref; do git update-ref "$ref" "$old" "$new"; done
}

case $fate/$1 in
lost-push/prepared | lost-reply/committed) ;;
only-branch/committed | only-task/committed) [ "$(echo "$updates" | wc -l)" -gt 1 ] || exit 0 ;;
*) exit 0 ;;
esac
if [ "$passes" -gt 0 ]; then
    echo "$fate $((passes - 1))" >"$WORLD/fate"
    exit 0
fi
rm "$WORLD/fate" || exit 0
echo >>"$WORLD/marks/$fate"
case $fate in
lost-push) exit 1 ;;
only-branch) undo progression ;;
only-task) undo heads ;;
esac
# The parent is the receive-pack of this push.
kill -9 $PPID
