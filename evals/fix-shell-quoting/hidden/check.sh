set -eux
work=$(mktemp -d ./check.XXXXXX)
mkdir "$work/my notes" "$work/empty"
echo one >"$work/my notes/a b.txt"
echo two >"$work/my notes/c.txt"
echo other >"$work/my notes/d.md"

test "$(sh backup.sh "$work/my notes" "$work/the copy")" = 2
test "$(cat "$work/the copy/a b.txt.bak" "$work/the copy/c.txt.bak" | tr -d '\n')" = onetwo
test ! -e "$work/the copy/d.md.bak"
test "$(sh backup.sh "$work/empty" "$work/none" 2>&1)" = 0
