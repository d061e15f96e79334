"""A shell that lasts from one command to the next, though each command is a run of its own.

A command starts by reading a file of the workspace, and ends by writing to it what differs from a
new shell. So a fork, a restore or an undo takes the shell's state along, a limit ends one command
and no other, and there is no process that a command could leave stuck. A variable that still has
the run's own value, such as a secret, is not written.
"""

import shlex
from typing import Any

from ._values import as_argument
from .options import RunOptions

# The second shell's arguments lack the command, or `pkill -f server` would match that shell too.
_LAUNCH = r"""
if [ -z "${SNAPFS_STEP+set}" ]; then
    command -v bash >/dev/null && _sn_shell=bash || _sn_shell=sh
    SNAPFS_STEP=$0 exec $_sn_shell -c 'eval "$SNAPFS_SHELL"; eval "$_sn_step"; '\
'{ _sn_status=$?; _sn_save "$-"; exit $_sn_status; } 2>/dev/null' $_sn_shell
fi
_sn_step=$SNAPFS_STEP _sn_file=/tmp/.snapfs-shell _sn_top=$PWD _sn_flags=
unset SNAPFS_STEP SNAPFS_SHELL
"""

_BASH = r"""
shopt -s expand_aliases
_sn_shopt=$BASHOPTS _sn_jobs=() _sn_last=
printf -v _sn_prefixes '${!%s*} ' {A..Z} {a..z} _
_sn_list() { eval "_sn_names=\"$_sn_prefixes\""; }
_sn_read() { _sn_old=$(<$_sn_file); }
_sn_variable() { declare -p "$1"; }
_sn_more() {
    [[ $BASHOPTS = "$_sn_shopt" ]] || shopt -p
    [[ ! -o pipefail ]] || echo 'set -o pipefail'
    [[ -z $_sn_last ]] || unset -f jobs kill wait
    unset -f _sn_{list,read,variable,more,adopt,pid,dump,save}
    declare -f; alias -p
    [[ -z $! ]] || while read -r _sn_n _sn_pid _ _sn_v; do
        [[ $_sn_n != \[* ]] || _sn_jobs[++_sn_last]="$_sn_pid $_sn_v"
    done <<< "$(jobs -rl)"
    ((${#_sn_jobs[@]} == 0)) || declare -p _sn_jobs
}
"""

# The jobs of earlier commands are no children of this shell, so its builtins do not know them.
_BASH_JOBS = r"""
_sn_pid() {
    if [[ $1 != %[0-9]* ]]; then printf %s "$1"
    elif ((${1#%} > _sn_last)); then echo %$((${1#%} - _sn_last))
    else echo "${_sn_jobs[${1#%}]%% *}"; fi
}
_sn_adopt() {
    for _sn_n in ${!_sn_jobs[@]}; do
        [[ -d /proc/${_sn_jobs[_sn_n]%% *} ]] && _sn_last=$_sn_n || unset "_sn_jobs[_sn_n]"
    done
    [[ $_sn_last ]] || return 0
    jobs() {
        local n
        for n in "${!_sn_jobs[@]}"; do
            [[ -d /proc/${_sn_jobs[n]%% *} ]] || continue
            [[ $* = -*p* ]] && echo "${_sn_jobs[n]%% *}" || echo "[$n]  Running  ${_sn_jobs[n]}"
        done
        builtin jobs "$@"
    }
    kill() {
        local word words=()
        for word; do words+=("$(_sn_pid "$word")"); done
        builtin kill "${words[@]}"
    }
    wait() {
        local word status=0
        [[ ${1-} != -* ]] || { builtin wait "$@"; return; }
        (($#)) || { wait "${_sn_jobs[@]%% *}" || :; builtin wait; return; }
        for word; do
            word=$(_sn_pid "$word") status=127
            case " ${_sn_jobs[*]%% *} " in
            *" $word "*) while [[ -d /proc/$word/fd ]]; do sleep 0.05; done ;;
            *) builtin wait "$word" && status=0 || status=$? ;;
            esac
        done
        return $status
    }
}
"""

_POSIX = r"""
trap 'exit 143' TERM
_sn_list() {
    _sn_exported=$(export -p)
    _sn_names=$(set | while IFS== read -r _sn_n _sn_v; do
        case $_sn_n in (''|[0-9]*|*[!A-Za-z0-9_]*) ;; (*) echo $_sn_n ;; esac
    done)
}
_sn_read() { _sn_old=$(cat $_sn_file); }
_sn_variable() {
    eval "[ \"\${$1+=}\" ] && _sn_v=\$$1" || return 0
    printf "%s='" "$1"
    while [ "$_sn_v" != "${_sn_v#*\'}" ]; do
        printf "%s'\\\\''" "${_sn_v%%\'*}"; _sn_v=${_sn_v#*\'}
    done
    printf "%s'\n" "$_sn_v"
    case $_sn_exported in *"export $1="*) echo "export $1" ;; esac
}
_sn_more() { :; }
_sn_adopt() { :; }
"""

# A shell that `set -e` has ended starts again without it.
_STATE = r"""
_sn_dump() {
    unset IFS
    printf 'umask '; umask
    [ "${PWD-}" = "$_sn_top" ] || { _sn_cwd=$PWD; _sn_variable _sn_cwd; echo 'cd "$_sn_cwd"'; }
    _sn_list
    for _sn_n in $_sn_first; do eval "[ \"\${$_sn_n+=}\" ]" || echo "unset $_sn_n"; done
    for _sn_n in $_sn_names; do
        case $_sn_n in
        _|_sn_*|BASH_[!E]*|BASH_EX*|BASHOPTS|BASHPID|SHELLOPTS|RANDOM|SRANDOM|SECONDS|PWD) ;;
        EPOCHSECONDS|EPOCHREALTIME|LINENO|PIPESTATUS|FUNCNAME|DIRSTACK|GROUPS|HISTCMD) ;;
        *) eval "[ \"\${$_sn_n+=}\${$_sn_n-}\" = \"\${_sn_was_$_sn_n-none}\" ]" ||
            _sn_variable $_sn_n
        esac
    done
    for _sn_n in a e f u x C; do
        case $1 in *$_sn_n*) echo "_sn_flags=\${_sn_flags}$_sn_n" ;; esac
    done
    _sn_more
}
_sn_save() {
    set +aeuxC; trap - EXIT
    _sn_new=$(_sn_dump "$1") && [ "$_sn_new" != "$_sn_old" ] && printf %s "$_sn_new" > $_sn_file
    :
}
_sn_list; _sn_first= _sn_old='umask 0022'
for _sn_n in $_sn_names; do
    case $_sn_n in _|_sn_*|IFS|FUNCNAME|BASH_*) continue ;; esac
    eval "[ \"\${$_sn_n+=}\" ] && _sn_was_$_sn_n==\$$_sn_n" && _sn_first="$_sn_first $_sn_n"
done
[ ! -f $_sn_file ] || { _sn_read; command eval "$_sn_old"; }
_sn_adopt
trap '{ _sn_save "${-%%e*}${-#*e}"; } 2>/dev/null' EXIT
[ -z "$_sn_flags" ] || set -$_sn_flags
"""

# In quotes, so that sh never parses what only bash can.
_DIALECT = f"""if [ "$BASH_VERSION" ]; then eval {shlex.quote(_BASH + _BASH_JOBS)}
else {_POSIX}fi"""
_SCRIPT = _LAUNCH + _DIALECT + _STATE


def in_bash(command: str) -> tuple[list[str], str]:
    """A run's words and input. The command is not left among bash's arguments, for `pkill -f`."""
    script, stdin = as_argument(command)
    launch = 'SNAPFS_COMMAND=$0 exec "$(command -v bash || echo sh)" -c "$1"'
    evaluate = 'eval "unset SNAPFS_COMMAND; $SNAPFS_COMMAND"'
    return ["sh", "-c", launch, script, evaluate], stdin


def in_shell(command: str, options: RunOptions) -> tuple[list[str], dict[str, Any]]:
    """The words and the keywords of a run that gives `command` to the workspace's shell."""
    argument, stdin = as_argument(command)
    env = {**(options.get("env") or {}), "SNAPFS_SHELL": _SCRIPT}
    words = ["sh", "-c", 'eval "$SNAPFS_SHELL"', argument]
    return words, {"linger": True, **options, "env": env, "stdin": stdin}
