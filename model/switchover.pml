/*
 * What a move and a change of home have in common: two nodes, their writers, one try at the switchover, the faults
 * and the promises. move.pml and home.pml include it. See README.md.
 */

#ifndef FAULTS
#define FAULTS 2  /* crashes, freezes, ended pauses and lost replies, in all */
#endif
#ifndef WRITERS
#define WRITERS 2 /* at most 4 */
#endif

#define FIRST 0   /* the node that is the owner at the start */
#define SECOND 1
#define NOBODY 2  /* neither process 0 nor process 1 */

/* The control database. */
byte attempt;                 /* raised by each process that takes the lease */
bool inDoubt;
byte published;               /* switchovers in the map: 1 after the first, 2 after the one back */

/* The nodes. A write is a power of 8, so a sum shows which writes a copy has, and how often. */
typedef Node {
  byte attemptRow;            /* only a move has one */
  bool owns;
  byte epoch;                 /* the switchovers that this node knows of */
  short rows;
  short wal[WRITERS];         /* clients' writes, in commit order */
  byte walEnd;
  byte applied;               /* how much of the other node's WAL is here */
  byte writers;               /* those that are under way, and so keep a try from blocking */
  byte trying = NOBODY;       /* the process whose try has its transaction open */
  bool blocked;               /* that transaction keeps writers out */
  byte committing             /* its COMMIT has been sent, with this epoch */
};
Node node[2];
short acknowledged = 1;       /* 1 stands for the rows from before the switchover */

byte mine[2];                 /* each process's attempt, or 0 while it is not running */
bool crashed[2];
byte faults;

#define holdsLease(p) (mine[p] != 0 && mine[p] == attempt)

/* A process's `turn` is the epoch that its switchover starts from. */
#define source (turn % 2)
#define target (1 - source)
#define inTransaction (node[source].trying == me)

/* A step on a node or in the control database, or else the process finds that another has taken over. */
#define STEP(allowed, effect) atomic { if :: allowed -> effect :: else -> goto stop fi }

inline endTransaction(n) {
  node[n].trying = NOBODY; node[n].blocked = false; node[n].committing = 0
}

/* A client that writes to either node at any time, whatever the map says. */
proctype writer(short write) {
  bit n;
  bool owner;
#ifdef READ_BEFORE_LOCK
  atomic { if :: n = FIRST :: n = SECOND fi; owner = node[n].owns };
  d_step { !node[n].blocked -> node[n].writers++ };
#else
  atomic { if :: n = FIRST :: n = SECOND fi; !node[n].blocked -> node[n].writers++ };
  owner = node[n].owns;
#endif
  d_step {
    if
    :: owner ->
      node[n].rows = node[n].rows + write;
      node[n].wal[node[n].walEnd] = write;
      node[n].walEnd++;
      acknowledged = acknowledged + write
    :: else
    fi;
    node[n].writers--; n = 0; owner = false
  }
}

/* The server's side of a try's transaction, which outlives the process that began it. */
proctype server(bit n) {
  do
  /* The commit point. */
  :: d_step { node[n].committing -> node[n].owns = false; node[n].epoch = node[n].committing; endTransaction(n) }
  /* The database ends the pause at its budget. */
  :: d_step { node[n].trying != NOBODY && faults < FAULTS -> faults++; endTransaction(n) }
  od
}

proctype killer(bit p) {
  do :: d_step { mine[p] != 0 && !crashed[p] && faults < FAULTS -> faults++; crashed[p] = true } od
}

/* Taking the lease from a process that still runs is that process's freeze: it may wake at any step. */
#define mayTakeLease ((me == 0 || mine[0] != 0) && (!holdsLease(1 - me) || faults < FAULTS))
inline takeLease() {
  if :: holdsLease(1 - me) -> faults++ :: else fi;
  attempt++; mine[me] = attempt
}

#ifdef NO_DOUBT
#define markInDoubt skip
#else
#define markInDoubt inDoubt = true
#endif

/*
 * Steps 3 to 8 of packages/switchover/src/switchover.ts. It ends when the COMMIT is answered, or when the transaction
 * has been aborted. The subject defines `mayBegin`, `followStream` and `passesLastCheck`.
 */
#define tryOnce \
  atomic { node[source].trying == NOBODY; if :: mayBegin -> node[source].trying = me :: else -> goto stop fi }; \
  if \
  :: d_step { inTransaction && node[source].writers == 0 -> node[source].blocked = true } \
  :: !inTransaction \
  fi; \
  awaitMarker; \
  atomic { \
    if \
    :: inTransaction && passesLastCheck -> node[source].committing = turn + 1 \
    :: inTransaction && !passesLastCheck -> endTransaction(source) \
    :: else \
    fi \
  }; \
  if \
  :: !inTransaction \
  :: atomic { faults < FAULTS -> faults++; goto stop }  /* the reply is lost */ \
  fi

#ifdef NO_MARKER_WAIT
#define awaitMarker skip
#else
#define awaitMarker marker = node[source].walEnd; followStream; marker = 0
#endif

#define twoOwners (node[FIRST].owns && node[SECOND].owns)
#define noOwner (!node[FIRST].owns && !node[SECOND].owns)
#define wrongRows(n) (node[n].owns && node[n].rows != acknowledged)

/* The subject defines `isOwnerNeeded`, and adds its own promises to these. */
#define PROMISES \
  :: twoOwners -> printf("VIOLATED: two owners\n") \
  :: wrongRows(FIRST) || wrongRows(SECOND) -> printf("VIOLATED: a write is lost or doubled\n") \
  :: noOwner && !inDoubt && isOwnerNeeded -> printf("VIOLATED: no owner, and no doubt on record\n")

inline startNodes() {
  byte i;
  node[FIRST].owns = true; node[FIRST].rows = 1; node[SECOND].rows = 1;
  for (i : 0 .. 1) { run server(i); run killer(i) };
  for (i : 1 .. WRITERS) { run writer(1 << (3 * i)) }
}
