/* One move of one shard: cutover, recovery, cancel, rollback and cleanup. See README.md. */

#ifndef FAULTS
#define FAULTS 2  /* crashes, freezes, watchdog aborts and lost replies, in all */
#endif
#ifndef WRITERS
#define WRITERS 2 /* at most 4 */
#endif

#define SOURCE 0
#define TARGET 1
#define NOBODY 2  /* neither worker 0 nor worker 1 */

mtype = { MOVE, CANCEL, ROLLBACK, CLEANUP };

/* The control database. */
byte attempt;
mtype goal = MOVE;
bool inDoubt, finished;
byte published;               /* cutovers in the map: 1 after the move, 2 after its rollback */

/* The nodes. A write is a power of 8, so a sum shows which writes a copy has, and how often. */
typedef Node {
  byte attemptRow;
  bool owns;
  byte epoch;                 /* the cutovers that this node knows of */
  short rows;
  short log[WRITERS];         /* clients' writes, in commit order */
  byte logged;
  byte applied;               /* how much of the other node's log is here */
  byte sharers;               /* writers that hold the gate */
  byte cutter = NOBODY;       /* whose cutover transaction is open, holding the attempt row */
  bool gated, committing      /* it holds the gate; its COMMIT has been sent */
};
Node node[2];
short acknowledged = 1;       /* 1 stands for the rows from before the move */

byte mine[2];                 /* each worker's attempt, or 0 while it is not running */
bool crashed[2];
byte faults;

#define holdsLease(w) (mine[w] != 0 && mine[w] == attempt)

#ifdef NO_ATTEMPT_CHECK
#define mayChange(n) true
#else
#define mayChange(n) (node[n].attemptRow == mine[me])
#endif

inline endTransaction(n) {
  node[n].cutter = NOBODY; node[n].gated = false; node[n].committing = false
}

/* A client that writes to either node at any time, whatever the map says. */
proctype writer(short write) {
  bit n;
  bool owner;
#ifdef READ_BEFORE_GATE
  atomic { if :: n = SOURCE :: n = TARGET fi; owner = node[n].owns };
  d_step { !node[n].gated -> node[n].sharers++ };
#else
  atomic { if :: n = SOURCE :: n = TARGET fi; !node[n].gated -> node[n].sharers++ };
  owner = node[n].owns;
#endif
  d_step {
    if
    :: owner ->
      node[n].rows = node[n].rows + write;
      node[n].log[node[n].logged] = write;
      node[n].logged++;
      acknowledged = acknowledged + write
    :: else
    fi;
    node[n].sharers--; n = 0; owner = false
  }
}

/* The server's side of a cutover transaction, which outlives the worker that began it. */
proctype server(bit n) {
  do
  :: d_step { node[n].committing -> node[n].owns = false; node[n].epoch++; endTransaction(n) }  /* the commit point */
  :: d_step { node[n].cutter != NOBODY && faults < FAULTS -> faults++; endTransaction(n) }      /* the watchdog */
  od
}

/* A step on a node or in the control database, or else the worker finds itself deposed. */
#define STEP(allowed, effect) atomic { if :: allowed -> effect :: else -> goto stop fi }

#define giver (turn % 2)
#define taker (1 - giver)
#define committed (node[giver].epoch > turn)
#define inTransaction (node[giver].cutter == me)
#define behind (cursor < node[giver].logged)

/* Kills a transaction that holds the row, or waits for it if it is committing. */
inline raise(n) {
  atomic {
    !node[n].committing;
    if
    :: node[n].attemptRow <= mine[me] -> endTransaction(n); node[n].attemptRow = mine[me]
    :: else -> goto stop
    fi
  }
}

inline apply() {
  STEP(mayChange(taker) && !node[taker].owns,
    node[taker].rows = node[taker].rows + node[giver].log[cursor]; cursor++; node[taker].applied = cursor)
}

inline open() {
  if :: node[taker].epoch <= turn -> node[taker].owns = true; node[taker].epoch = turn + 1 :: else fi
}

/* Ends when the COMMIT is answered, or when the transaction has been aborted. */
inline cutOver() {
  atomic {
    node[giver].cutter == NOBODY;
    if :: mayChange(giver) && node[giver].owns -> node[giver].cutter = me :: else -> goto stop fi
  };
  if
  :: d_step { inTransaction && node[giver].sharers == 0 -> node[giver].gated = true }
  :: !inTransaction
  fi;
#ifndef NO_MARKER_WAIT
  marker = node[giver].logged;
  do
  :: atomic { cursor < marker -> apply() }
  :: d_step { cursor >= marker -> marker = 0 }; break
  od;
#endif
  atomic { if :: inTransaction -> node[giver].committing = true :: else fi };
  if
  :: !inTransaction
  :: atomic { faults < FAULTS -> faults++; goto stop }  /* the reply is lost, so the next attempt settles it */
  fi
}

proctype worker(bit me) {
  byte turn;                  /* 0 forward, 1 backward, 2 rolled back */
  byte cursor, marker;
start:
  atomic {
    /* The workers are alike, so the second starts only while the first runs. */
    !finished && (me == 0 || mine[0] != 0) && (!holdsLease(1 - me) || faults < FAULTS);
    /* Taking the move from a worker that still runs is that worker's freeze: it may wake at any step. */
    if :: holdsLease(1 - me) -> faults++ :: else fi;
    attempt++; mine[me] = attempt; turn = published
  };
  {
    raise(SOURCE);
    raise(TARGET);
settle:
    if
    :: turn == 2 -> goto drop
    :: turn < 2 && committed ->
      STEP(mayChange(taker), open());
      STEP(holdsLease(me), turn++; published = turn; inDoubt = false; cursor = 0);
      goto settle
    :: else -> STEP(holdsLease(me), inDoubt = false)
    fi;
    cursor = node[taker].applied;
    do
    :: atomic { behind -> apply() }
    :: atomic { holdsLease(me) && goal == (turn == 0 -> MOVE : ROLLBACK) -> inDoubt = true };
      cutOver();
      goto settle
    :: goal == CANCEL || goal == CLEANUP -> break
    :: !holdsLease(me) -> goto stop
    od;
drop:
    STEP(mayChange(taker) && !node[taker].owns, node[taker].rows = 0);
    STEP(holdsLease(me), finished = true);
stop:
    skip
  } unless { crashed[me] };
  atomic { mine[me] = 0; crashed[me] = false; turn = 0; cursor = 0; marker = 0 };
  goto start
}

proctype killer(bit w) {
  do :: d_step { mine[w] != 0 && !crashed[w] && faults < FAULTS -> faults++; crashed[w] = true } od
}

proctype operator() {
  do
  :: d_step { goal == MOVE && published == 0 && !inDoubt -> goal = CANCEL }
  :: d_step { goal == MOVE && published == 1 -> goal = ROLLBACK }
  :: d_step { goal != CLEANUP && published == 1 && !inDoubt -> goal = CLEANUP }
  od
}

#define twoOwners (node[SOURCE].owns && node[TARGET].owns)
#define wrongRows(n) (node[n].owns && node[n].rows != acknowledged)
#define cancelIgnored (goal == CANCEL && !node[SOURCE].owns)

proctype monitor() {
  atomic {
    if
    :: twoOwners -> printf("VIOLATED: two owners\n")
    :: wrongRows(SOURCE) || wrongRows(TARGET) -> printf("VIOLATED: a write is lost or doubled\n")
    :: cancelIgnored -> printf("VIOLATED: a cancelled move switched\n")
    fi;
    assert(false)
  }
}

ltl ownerInTheEnd { <> [] (finished && node[published % 2].owns) }

init {
  byte i;
  atomic {
    node[SOURCE].owns = true; node[SOURCE].rows = 1; node[TARGET].rows = 1;
    for (i : 0 .. 1) { run server(i); run worker(i); run killer(i) };
    for (i : 1 .. WRITERS) { run writer(1 << (3 * i)) };
    run operator(); run monitor()
  }
}
