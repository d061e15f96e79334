# Completion of snapfs for bash. The program itself says what may stand where.

_snapfs() {
    local cur prev words cword candidates candidate
    _init_completion -n =:@ || return
    if ! candidates=$("${words[0]/#\~/$HOME}" __complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
    then
        compopt -o default
        return
    fi
    # Readline replaces only $2, the part of the word from its last = : or @.
    while IFS=$'\t' read -r candidate _; do
        [[ -z $candidate ]] || COMPREPLY+=("${candidate#"${cur%"$2"}"}")
    done <<<"$candidates"
}

complete -F _snapfs snapfs
