/* A keyspace's home goes to another node and back, with recovery. The lease is the keyspace's lock. See README.md. */

#include "switchover.pml"

bit heir;                     /* the target of the change that is in doubt */
bool lockWasLost;             /* a process has run on without the keyspace's lock */

/* The reference stream runs apart from the change, from the home in the map. It never writes to a home. */
#define follower (1 - published % 2)
proctype stream() {
  do
  :: d_step {
    !node[follower].owns && node[follower].applied < node[1 - follower].walEnd ->
    node[follower].rows = node[follower].rows + node[1 - follower].wal[node[follower].applied];
    node[follower].applied++
  }
  od
}

#ifdef NO_EPOCH_CHECK
#define knowsNoLaterHome(n, e) true
#define passesLastCheck true
#else
#define knowsNoLaterHome(n, e) (node[n].epoch <= e)
#define passesLastCheck (node[source].owns && node[source].epoch == turn)
#endif

/* Recovery reads a node's member row under a lock, which waits for a try that is blocking writers there. */
#ifdef NO_COMMIT_WAIT
#define mayRead(n) true
#else
#define mayRead(n) (!node[n].blocked)
#endif

#define mayBegin true
/* A try is given up at its deadline if the map has the stream running the other way. */
#define followStream \
  if \
  :: node[target].applied >= marker || !inTransaction \
  :: d_step { inTransaction && follower != target -> endTransaction(source) } \
  fi

inline enableWrites(n, e) {
  STEP(knowsNoLaterHome(n, e), node[n].owns = true; node[n].epoch = e)
}

/* `found` is the epoch at which a node names `to` as the home, or 0. Clearing the doubt needs no lock. */
inline recover() {
  d_step { mayRead(to) -> found = (node[to].owns -> node[to].epoch : 0) };
  if
  :: !found && published % 2 != to ->
    d_step { mayRead(1 - to) -> found = (node[1 - to].owns -> 0 : node[1 - to].epoch) }
  :: else
  fi;
  if
  :: found -> enableWrites(to, found); STEP(holdsLease(me), published = found; found = 0)
  :: else
  fi;
  d_step { if :: heir == to -> inDoubt = false :: else fi }
}

proctype changer(bit me) {
  byte turn, found, marker;
  bit to;
start:
  atomic {
    (published < 2 || inDoubt) && mayTakeLease;
    lockWasLost = lockWasLost || holdsLease(1 - me);
    takeLease()
  };
  {
    atomic { if :: inDoubt -> to = heir :: else -> goto request fi };
resolve:
    recover();
request:
    STEP(holdsLease(me) && published < 2, turn = published; to = target);
    /* The map has missed a change, which `reshard doctor --fix` repairs. */
    if :: !node[source].owns && lockWasLost -> goto resolve :: else fi;
    d_step { heir = to; markInDoubt };
    tryOnce;
    /* Only a try that has committed does this. One that finds another's commit here stands for its recovery. */
    if :: node[source].epoch == turn + 1 -> enableWrites(to, turn + 1) :: else fi;
    goto resolve;
stop:
    skip
  } unless { crashed[me] };
  /* Its connections close, which ends a transaction that has not sent its COMMIT. */
  atomic {
    if :: inTransaction && !node[source].committing -> endTransaction(source) :: else fi;
    mine[me] = 0; crashed[me] = false; turn = 0; found = 0; marker = 0; to = 0
  };
  goto start
}

/* A process that runs on without the lock can commit after another has cleared the doubt. See README.md. */
#define isOwnerNeeded (!lockWasLost)

proctype monitor() {
  atomic { if PROMISES fi; assert(false) }
}

ltl homeInTheEnd { <> [] (published == 2 && !inDoubt && node[FIRST].owns) }

init {
  atomic {
    startNodes();
    run changer(0); run changer(1); run stream(); run monitor()
  }
}
