/* One move of one shard: cutover, recovery, cancel, rollback and cleanup. See README.md. */

#include "switchover.pml"

mtype = { MOVE, CANCEL, ROLLBACK, CLEANUP };
mtype goal = MOVE;
bool finished;

#ifdef NO_ATTEMPT_CHECK
#define mayChange(n) true
#else
#define mayChange(n) (node[n].attemptRow == mine[me])
#endif

/* Ends the transaction that holds the node's attempt row, or waits for it if it is committing. */
inline raise(n) {
  atomic {
#ifndef NO_COMMIT_WAIT
    !node[n].committing;
#endif
    if
    :: node[n].attemptRow <= mine[me] ->
      if :: node[n].committing :: else -> endTransaction(n) fi;
      node[n].attemptRow = mine[me]
    :: else -> goto stop
    fi
  }
}

/* The worker runs the stream itself. */
inline apply() {
  STEP(mayChange(target) && !node[target].owns,
    node[target].rows = node[target].rows + node[source].wal[cursor]; cursor++; node[target].applied = cursor)
}

inline enableWrites() {
  if :: node[target].epoch <= turn -> node[target].owns = true; node[target].epoch = turn + 1 :: else fi
}

#define mayBegin (mayChange(source) && node[source].owns)
#define followStream do :: atomic { cursor < marker -> apply() } :: cursor >= marker -> break od
#define passesLastCheck true

proctype worker(bit me) {
  byte turn;                  /* 0 forward, 1 backward, 2 rolled back */
  byte cursor, marker;
start:
  atomic { !finished && mayTakeLease; takeLease(); turn = published };
  {
    raise(FIRST);
    raise(SECOND);
recover:
    if
    :: turn == 2 -> goto drop
    :: turn < 2 && node[source].epoch > turn ->
      STEP(mayChange(target), enableWrites());
      STEP(holdsLease(me), turn++; published = turn; inDoubt = false; cursor = 0);
      goto recover
    :: else -> STEP(holdsLease(me), inDoubt = false)
    fi;
    cursor = node[target].applied;
    do
    :: atomic { cursor < node[source].walEnd -> apply() }
    :: atomic { holdsLease(me) && goal == (turn == 0 -> MOVE : ROLLBACK) -> markInDoubt };
      tryOnce;
      goto recover
    :: goal == CANCEL || goal == CLEANUP -> break
    :: !holdsLease(me) -> goto stop
    od;
drop:
    STEP(mayChange(target) && !node[target].owns, node[target].rows = 0);
    STEP(holdsLease(me), finished = true);
stop:
    skip
  } unless { crashed[me] };
  atomic { mine[me] = 0; crashed[me] = false; turn = 0; cursor = 0; marker = 0 };
  goto start
}

proctype operator() {
  do
  :: d_step { goal == MOVE && published == 0 && !inDoubt -> goal = CANCEL }
  :: d_step { goal == MOVE && published == 1 -> goal = ROLLBACK }
  :: d_step { goal != CLEANUP && published == 1 && !inDoubt -> goal = CLEANUP }
  od
}

#define isOwnerNeeded true

proctype monitor() {
  atomic {
    if
    PROMISES
    :: goal == CANCEL && !node[FIRST].owns -> printf("VIOLATED: a cancelled move switched\n")
    fi;
    assert(false)
  }
}

ltl ownerInTheEnd { <> [] (finished && node[published % 2].owns) }

init {
  atomic { startNodes(); run worker(0); run worker(1); run operator(); run monitor() }
}
