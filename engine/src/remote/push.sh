# shellcheck shell=sh
# Runs on a server: keeps a copy of monitor in a private folder, and starts it. The arguments go before its path.
# It is sent as one line, so each command ends in a semicolon, and a comment has a line to itself.
umask 077;
say() { printf '\n@monitor %s\n' "$1"; };
fail() { say "{\"failed\":\"$1\"}"; exit 1; };
sum() { { sha256sum || shasum -a 256 || openssl dgst -sha256 -r; } 2>/dev/null <"$1" | cut -c1-64; };
say "{\"machine\":\"$(uname -sm)\"}";
read -r hash size || exit;
cache=;
for folder in "${XDG_CACHE_HOME:-$HOME/.cache}/monitor" "/var/tmp/monitor-$(id -u)"; do
    # shellcheck disable=SC3067
    if mkdir -p "$folder" 2>/dev/null && [ ! -L "$folder" ] && [ -O "$folder" ] && [ -w "$folder" ] && chmod 700 "$folder"; then
        cache=$folder;
        break;
    fi;
done;
[ -n "$cache" ] || fail "it has no private folder that can be written";
[ -n "$(sum /dev/null)" ] || fail "it has no sha256sum to check the copy with";
file=$cache/monitor-$hash;
if [ -L "$file" ] || [ ! -f "$file" ] || [ "$(sum "$file")" != "$hash" ]; then
    part=$cache/part-$$;
    trap 'rm -f "$part"' EXIT;
    trap 'exit 1' HUP INT PIPE TERM;
    say '"send"';
    head -c "$size" >"$part" || fail "its cache is full";
    [ "$(sum "$part")" = "$hash" ] || fail "the copy arrived with another SHA-256";
    { chmod 700 "$part" && mv -f "$part" "$file"; } || fail "its cache cannot be written";
fi;
touch "$file";
find "$cache" -type f '(' -name 'monitor-*' -o -name 'part-*' ')' -mtime +7 -exec rm -f '{}' + ;
say '"ready"';
exec "$@" "$file" answer-ssh;
