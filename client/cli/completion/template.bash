# Completion of malkus and malkus-server in bash.
# shellcheck shell=bash

# Sets `words` and `paths` to what COMMAND/WHAT takes, or fails. WHAT is an option that has a value,
# OPTION or ARGUMENT. Before any command, COMMAND is empty.
_malkus_takes() {
  case $1 in
    # CASES
    *) return 1 ;;
  esac
}

_malkus() {
  local current=$2 command='' words='' paths='' word i
  if [[ ${1##*/} == malkus-server ]]; then
    command=serve
  else
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
      if _malkus_takes "$word/OPTION"; then
        command=$word
        break
      fi
    done
  fi

  # Bash splits words at "=" and ":", as in --solver=auto and --input u=data.csv.
  i=$((COMP_CWORD - 1))
  [[ ${COMP_WORDS[COMP_CWORD]} != [=:] ]] || i=$COMP_CWORD
  while [[ ${COMP_WORDS[i]} == [=:] ]] && ((i > 1)); do
    if [[ ${COMP_WORDS[i - 1]} == -* ]]; then ((i -= 1)); else ((i -= 2)); fi
  done
  if [[ ${COMP_WORDS[i]} != -* ]] || ! _malkus_takes "$command/${COMP_WORDS[i]}"; then
    if [[ $current == -* ]]; then
      _malkus_takes "$command/OPTION"
    else
      _malkus_takes "$command/ARGUMENT"
    fi
  fi

  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
  if [[ $paths ]]; then
    compopt -o filenames
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -A "$paths" -- "$current")
  fi
}

complete -F _malkus malkus malkus-server
