/* Recorded routing where replicas have names, and perhaps data-parallel ranks. Replicas are
 * numbered by their names, so that the order of rows does not matter, and a rank's place is replica
 * x ranks
 * + rank. */
#ifndef TRACES_READING_REPLICA_NAMES_H
#define TRACES_READING_REPLICA_NAMES_H

#include "sim/base/map.h"
#include "traces/reading/format.h"

typedef struct {
    uint64_t name;
    int32_t rank, first_seen;
} ReplicaPlace;

typedef struct {
    Map seen; /* from a name and rank to its `first_seen` */
    VECTOR(ReplicaPlace) places;
} ReplicaNames;

/* Sets the row's `replica` to the order in which its place first appeared. */
bool replica_names_read(Reader *reader, Row *row, KvsimError *error);
/* Fills the trace's `replica_numbers`, once every row is read. */
bool replica_names_number(Reader *reader, KvsimError *error);

#endif
