#include "traces/reading/replica_names.h"

#include <stdlib.h>

#include "traces/reading/scalars.h"

bool replica_names_read(Reader *reader, Row *row, KvsimError *error)
{
    ReplicaNames *names = &reader->replicas;
    int64_t rank = 0;
    if (!read_integer(reader, FIELD_RANK, 0, KVSIM_MAX_REPLICAS - 1, &rank, error)) {
        return false;
    }
    const ReplicaPlace place = {read_name(reader, FIELD_REPLICA), (int32_t)rank,
                                (int32_t)names->places.count};
    const uint64_t key = hash_chain(hash_chain(0, place.name), (uint64_t)rank);
    if (map_find(&names->seen, key) == NULL) {
        if (names->places.count == KVSIM_MAX_REPLICAS) {
            return field_fail(reader, FIELD_REPLICA, error, "is past the limit of %d replicas",
                              KVSIM_MAX_REPLICAS);
        }
        map_put(reader->arena, &names->seen, key)->number = place.first_seen;
        VECTOR_PUSH(reader->arena, &names->places, place);
    }
    row->replica = (int32_t)map_put(reader->arena, &names->seen, key)->number;
    row->named_replica = true;
    return true;
}

static int compare_names(const void *first, const void *second)
{
    const ReplicaPlace *a = first;
    const ReplicaPlace *b = second;
    return (a->name > b->name) - (a->name < b->name);
}

bool replica_names_number(Reader *reader, KvsimError *error)
{
    ReplicaPlace *places = reader->replicas.places.items;
    const size_t count = reader->replicas.places.count;
    if (count == 0) {
        return true;
    }
    int ranks = 1;
    for (size_t i = 0; i < count; i++) {
        ranks = MAX(ranks, places[i].rank + 1);
    }
    qsort(places, count, sizeof *places, compare_names);
    int32_t *numbers = ARENA_ARRAY(reader->trace_arena, int32_t, count);
    int replicas = 0;
    for (size_t i = 0; i < count; i++) {
        replicas += i == 0 || places[i].name != places[i - 1].name;
        if (replicas > KVSIM_MAX_REPLICAS / ranks) {
            return FAIL(error, "its replicas and their ranks pass the limit of %d places",
                        KVSIM_MAX_REPLICAS);
        }
        numbers[places[i].first_seen] = (replicas - 1) * ranks + places[i].rank;
    }
    reader->trace->replica_numbers = numbers;
    const char *plural = replicas == 1 ? "" : "s";
    if (ranks == 1) {
        reader_note(reader, "The trace names %d replica%s, numbered here from 0.", replicas,
                    plural);
    } else {
        reader_note(reader,
                    "The trace names %d worker%s of %d data-parallel ranks. To replay its routing, "
                    "give --replicas %d --data-parallel-size %d --router recorded.",
                    replicas, plural, ranks, replicas, ranks);
    }
    return true;
}
