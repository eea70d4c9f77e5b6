/* Inserting into and removing from a VECTOR of pointers, keeping its order. */
#ifndef TESTS_REFERENCE_REFERENCE_LIST_H
#define TESTS_REFERENCE_REFERENCE_LIST_H

#include "sim/base/vector.h"

#define PLAIN_INSERT(arena, vector, place, item)                                                   \
    do {                                                                                           \
        VECTOR_PUSH(arena, vector, item);                                                          \
        for (size_t at_ = (vector)->count - 1; at_ > (place); at_--) {                             \
            (vector)->items[at_] = (vector)->items[at_ - 1];                                       \
        }                                                                                          \
        (vector)->items[place] = (item);                                                           \
    } while (0)

/* Does nothing if the item is not there. */
#define PLAIN_REMOVE(vector, item)                                                                 \
    do {                                                                                           \
        size_t kept_ = 0;                                                                          \
        for (size_t at_ = 0; at_ < (vector)->count; at_++) {                                       \
            if ((vector)->items[at_] != (item)) {                                                  \
                (vector)->items[kept_++] = (vector)->items[at_];                                   \
            }                                                                                      \
        }                                                                                          \
        (vector)->count = kept_;                                                                   \
    } while (0)

#endif
