// What runs inside a pod. The job's container may count only on the shell's builtins; the helper, on busybox and git.
// Values arrive as arguments, so that none of them is read as code.
import { singleQuoted } from "../../lib/text/words.ts";
import { CHECKOUT, type Checkout, REPOS } from "../../policy/runs/types.ts";
export const HOME = "/slipway/home";
export const ARTIFACTS = "/slipway/artifacts";
export const KUBECONFIG = `${HOME}/.kube/config`;
export const SIGNALS = "/slipway/signals";
/** Mounted in the helper alone, so nothing that a job does to its own `.git` can hide a change. */
export const PRIVATE = "/slipway/private";
/** Where the helper sees the caches. */
export const CACHES = "/slipway/caches";

export const LOG_GLIMPSE_BYTES = 16 * 1024;
export const MAX_DIFF_BYTES = 64 * 1024;
const MAX_NAMES_BYTES = 48 * 1024;
/** A pod keeps at least this much of a log's start, and of its end. */
const LOG_START_BYTES = 256 * 1024 * 1024;
const LOG_END_BYTES = 8 * 1024 * 1024;
/** A log up to this size comes with the survey, which saves an exec. */
const SHORT_LOG_BYTES = 256 * 1024;
const LOG = `${PRIVATE}/log`;

const HELPER_PRELUDE = `set -eu
export LC_ALL=C HOME=${PRIVATE} GIT_CONFIG_NOSYSTEM=1 GIT_DIR=${PRIVATE}/git GIT_WORK_TREE=${CHECKOUT}
cd ${CHECKOUT}`;

/** Makes files readable where the caller may. No file's executable bit changes, so git sees no difference. */
const makeReadable = (folders: string): string =>
  `find ${folders} -type d ! -perm -555 -exec chmod a+rx {} \\; -o -type f ! -perm -444 -exec chmod a+r {} + 2>/dev/null || :`;

/**
 * The job's container. Arguments: the folder, the script from `commandsScript`, and where the folder starts.
 * Output goes through a named pipe to the helper, and into no container's log, which a cluster would ship unmasked.
 * Nothing here waits for that pipe to close: the container's end takes any background process with it.
 * Git is told twice to trust a checkout that isn't its user's: here, as a job may have a HOME of its own, and in
 * `~/.gitconfig`, which is all that git before 2.38 heeds.
 */
export const RUN_COMMANDS = `: >${SIGNALS}/job-started
until [ -e ${SIGNALS}/checked-out ]; do sleep 0.05 2>/dev/null || sleep 1 2>/dev/null; done
echo "slipway: the output is on this run's page, with Secrets masked."
exec >${SIGNALS}/output 2>&1
cd "$3/$1" 2>/dev/null || {
  printf 'slipway: this commit has no folder "%s". Add it, or correct "dir" in .github/slipway.yml.\\n' "$1"
  exit 1
}
[ -O ${CHECKOUT} ] && [ -O ${CHECKOUT}/.git ] || {
  set -- "$1" "$2" "\${GIT_CONFIG_COUNT:-0}"
  export "GIT_CONFIG_KEY_$3=safe.directory" "GIT_CONFIG_VALUE_$3=*" "GIT_CONFIG_COUNT=$(($3 + 1))"
}
/bin/sh -ec "$2" sh
set -- $?
[ ! -e ${SIGNALS}/other-user ] || ${makeReadable(`${CHECKOUT} ${ARTIFACTS}`)}
exit "$1"`;

/** As a bare line, a failing `cd api && make` would not stop `sh -e`. As an `eval`, it does. */
export const commandsScript = (commands: string[]): string =>
  commands.map((command) => `eval ${singleQuoted(command)}`).join("\n");

/**
 * Stores standard input in `log`, and what doesn't fit in two files that take turns.
 * Unlike `head`, `dd` holds nothing back, so the log of a job that hangs is whole.
 */
export const keepLog = (log: string, startBytes: number, endBytes: number): string => `fill() {
  size=0
  while [ "$size" -lt "$2" ]; do
    dd bs=65536 count=512 >>"$1" 2>/dev/null || return 1
    before=$size
    size=$(stat -c %s "$1")
    [ "$size" != "$before" ] || return 1
  done
}
if fill ${log} ${startBytes}; then
  while fill ${log}.new ${endBytes}; do
    [ ! -e ${log}.old ] || : >${log}.cut
    mv ${log}.new ${log}.old
  done
fi
cat >/dev/null
: >${log}.ended`;

/** The lines on either side of a cut go too, as half of a Secret wouldn't be masked. */
export const sendLog = (log: string): string => `set -eu
touch ${log} ${log}.new
if [ -e ${log}.cut ]; then
  sed '$d' ${log}
  echo "slipway: the log was too long to keep whole, and a part is left out here."
  cat ${log}.old ${log}.new | sed 1d
elif [ -e ${log}.old ]; then cat ${log} ${log}.old ${log}.new
else cat ${log} ${log}.new
fi`;

export const SEND_LOG = sendLog(LOG);

export const SEND_LOG_END = `for part in ${LOG} ${LOG}.old ${LOG}.new; do
  tail -c ${LOG_GLIMPSE_BYTES} "$part" 2>/dev/null
done | tail -c ${LOG_GLIMPSE_BYTES}`;

/** Stays until we hang up. */
export const FOLLOW_LOG = `(until [ -e ${LOG} ]; do sleep 0.2; done; exec tail -c +1 -f ${LOG}) &
read -r _
kill $!`;

/** What comes before the pack in an upload, for `PREPARE_CHECKOUT` to read. */
export const checkoutHeader = ({ commit, shallow, refs }: Pick<Checkout, "commit" | "shallow" | "refs">): string =>
  [commit, shallow.join(" "), ...Object.entries(refs).map(([name, sha]) => `${sha} ${name}`), "", ""].join("\n");

/**
 * The helper's container. Whoever made `job-started` is the job's user, which nothing else tells. As root, the helper
 * gives that user the checkout and the caches. Otherwise the two are the same user, as on OpenShift, or else
 * everything is made writable by all. A cache that root has used is marked as root's, to be handed over again.
 * A pack's index may have come ahead of it, named by the checksum that ends the pack.
 */
export const PREPARE_CHECKOUT = `exec 2>/dev/termination-log
${HELPER_PRELUDE}
trap 'exit 143' TERM
until [ -e ${PRIVATE}/checkout.pack ] && [ -e ${SIGNALS}/job-started ]; do sleep 0.05; done
owner=$(stat -c %u:%g ${SIGNALS}/job-started)
if chown "$owner" . 2>/dev/null; then
  give() { chown -hR "$owner" "$@"; }
else
  give() { :; }
  [ -O ${SIGNALS}/job-started ] || { umask 0; : >${SIGNALS}/other-user; }
  printf '[safe]\\n\\tdirectory = *\\n' >${HOME}/.gitconfig
fi
for cache in ${CACHES}/*; do
  [ -d "$cache" ] && [ "$(stat -c %u "$cache")" != "\${owner%:*}" ] || continue
  chmod a+rwx "$cache" || :
  if [ "\${owner%:*}" = 0 ]; then chown 0 "$cache"; else give "$cache"; fi || :
done 2>/dev/null
unpack() {
  git -c init.defaultBranch=main init -q --template=
  git config --unset core.worktree || :
  read -r commit
  read -r shallow
  while read -r ref && [ -n "$ref" ]; do printf '%s\\n' "$ref" >>"$GIT_DIR/packed-refs"; done
  cat >"$GIT_DIR/received"
  sum=$(tail -c 20 "$GIT_DIR/received" | od -An -v -tx1 | tr -d ' \\n')
  stored="$GIT_DIR/objects/pack/pack-$sum"
  mv "$GIT_DIR/received" "$stored.pack"
  if [ -e "${PRIVATE}/index-$sum.pack" ]; then cat "${PRIVATE}/index-$sum.pack" >"$stored.idx"
  else git index-pack "$stored.pack" >/dev/null
  fi
  for edge in $shallow; do echo "$edge" >>"$GIT_DIR/shallow"; done
  echo "$commit" >"$GIT_DIR/HEAD"
  git read-tree --reset -u HEAD
}
for pack in ${PRIVATE}/repo-*.pack; do
  [ -e "$pack" ] || continue
  (
    read -r folder
    export GIT_WORK_TREE="${REPOS}/$folder" GIT_DIR="${REPOS}/$folder/.git"
    mkdir -p "$GIT_WORK_TREE"
    cd "$GIT_WORK_TREE"
    unpack
  ) <"$pack"
  rm "$pack"
done
[ ! -d ${REPOS} ] || [ "$owner" = 0:0 ] || give ${REPOS}
unpack <${PRIVATE}/checkout.pack
rm ${PRIVATE}/checkout.pack
if [ "$owner" != 0:0 ]; then
  give . ${HOME} ${ARTIFACTS}
  git update-index -q --refresh
fi
mkdir -p "$GIT_DIR/info"
cp -R "$GIT_DIR" .git
give .git
echo '* !diff' >"$GIT_DIR/info/attributes"
: >${LOG}
mkfifo -m 666 ${SIGNALS}/output ${LOG}.pipe
tee ${LOG}.pipe <${SIGNALS}/output >/dev/null &
echo $! >${LOG}.pid
(${keepLog(LOG, LOG_START_BYTES, LOG_END_BYTES)}) <${LOG}.pipe &
: >${SIGNALS}/checked-out
until [ -e ${PRIVATE}/released ]; do sleep 0.5; done`;

/**
 * Arguments: the size of the upload on standard input, since older API servers can't pass on its end, and its name.
 * Only a whole pack gets the name that the helper waits for, so uploads may be cut off, repeated or simultaneous.
 */
export const RECEIVE_PACK = `set -eu
upload=$(mktemp ${PRIVATE}/upload.XXXXXX)
trap 'rm -f "$upload"' EXIT
head -c "$1" >"$upload"
[ "$(stat -c %s "$upload")" = "$1" ] || { echo "The upload was cut short." >&2; exit 1; }
mv "$upload" "${PRIVATE}/$2.pack"`;

/** Argument: its size. The job's user isn't known yet, and `kubectl config` writes to the file and its folder. */
export const RECEIVE_KUBECONFIG = `set -eu
umask 0
mkdir -p ${HOME}/.kube
head -c "$1" >${KUBECONFIG}
[ "$(stat -c %s ${KUBECONFIG})" = "$1" ]`;

/** Prints what `parseChanges` reads. Git only warns of what it can't read, which here must be a failure. */
const REPORT_CHANGES = `scratch=$(mktemp -d ${PRIVATE}/changes.XXXXXX)
export GIT_INDEX_FILE="$scratch/index"
compare() { git -c core.quotePath=false -c core.bigFileThreshold=32m diff --cached --no-renames "$@" HEAD; }
section() {
  limit=$1
  shift
  rm -f "$scratch/stopped"
  { compare "$@" || : >"$scratch/stopped"; } | head -c "$limit" >"$scratch/section"
  if [ -e "$scratch/stopped" ] && [ "$(stat -c %s "$scratch/section")" != "$limit" ]; then exit 1; fi
  base64 "$scratch/section" | tr -d '\\n'
  echo
}
${makeReadable(".")}
git read-tree HEAD
git -c core.fsmonitor=false -c core.safecrlf=false add -A 2>"$scratch/errors" || { tail "$scratch/errors" >&2; exit 1; }
if grep -E 'could not open directory|Permission denied' "$scratch/errors" >&2; then exit 1; fi
compare --name-only >"$scratch/names"
wc -l <"$scratch/names"
section ${MAX_NAMES_BYTES} --name-status -z
section ${MAX_NAMES_BYTES} --numstat -z
section ${MAX_DIFF_BYTES + 1} --patch
mv "$GIT_INDEX_FILE" ${PRIVATE}/changed.index
echo end`;

/**
 * Arguments: whether the commands are still running, and whether to report changes.
 * Prints three lines (the tree, whether there are artifacts, the log if it is short), then any report.
 */
export const SURVEY = `${HELPER_PRELUDE}
if [ -s ${LOG}.pid ]; then
  if [ "$1" = true ]; then kill -STOP "$(cat ${LOG}.pid)" 2>/dev/null || :
  else until [ -e ${LOG}.ended ]; do sleep 0.02; done
  fi
fi
git rev-parse -q --verify 'HEAD^{tree}' 2>/dev/null || echo
${makeReadable(ARTIFACTS)}
if [ -n "$(find ${ARTIFACTS} -type f 2>/dev/null | head -n 1)" ]; then echo artifacts; else echo; fi
touch ${LOG}
if [ "$(stat -c %s ${LOG})" -gt ${SHORT_LOG_BYTES} ]; then echo -; else base64 ${LOG} | tr -d '\\n'; echo; fi
[ "$2" = true ] || exit 0
${REPORT_CHANGES}`;

/** Links are removed, and `tar` follows none. It exits 1 over a file that it can't read, and packs the rest. */
export const SEND_ARTIFACTS = `cd ${ARTIFACTS} || exit 2
find . ! -type d ! -type f -exec rm -f {} +
tar -cf - . || [ $? = 1 ]`;

export const SEND_PATCH = `${HELPER_PRELUDE}
GIT_INDEX_FILE=${PRIVATE}/changed.index git -c core.bigFileThreshold=32m diff --cached --no-renames --binary HEAD`;

export const RELEASE_HELPER = `: >${PRIVATE}/released`;
