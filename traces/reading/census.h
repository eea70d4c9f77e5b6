/* Counts rows as they are read, and gathers the evidence for what only the whole file can tell:
 * whether it is sorted, the size of its hash blocks, and whether its turns are increments. */
#ifndef TRACES_READING_CENSUS_H
#define TRACES_READING_CENSUS_H

#include "sim/base/map.h"
#include "traces/reading/format.h"
#include "traces/reading/survey.h"
#include "traces/reading/units.h"

enum {
    HASH_SIZE_CHOICES = 17, /* 1, 2, 4, ... 65,536 tokens */
    LABEL_COUNT = FIELD_KIND - FIELD_MODEL + 1
};

typedef struct {
    int64_t timed_rows;
    int64_t last_ns;     /* of the last row that had a time and followed no other */
    int64_t idle_pauses; /* think times with nothing to wait for */
    uint64_t last_session;
    bool needs_ordering, has_turns;
    UnitEvidence units;
    int64_t unstreamed; /* rows whose first token came with their last */
    Survey survey;      /* right only if the rows need no ordering */

    /* Rows with hash ids and no block size, and how many of them each size would explain. */
    int64_t unsized_rows;
    int64_t rounded_up[HASH_SIZE_CHOICES], rounded_down[HASH_SIZE_CHOICES];
    int64_t near_usual_size;
    int32_t stated_block_size; /* negative if there are several */

    /* Later turns: whether their ids start as their conversation's do, or else if they grow. */
    Map conversations;
    int64_t same_start, other_start, grown, shrunk;

    Map cohorts;                       /* to its place in the facts, from 1 */
    VECTOR(Field) cohort_fields;       /* beside the facts' cohorts */
    int64_t label_values[LABEL_COUNT]; /* how many each label has */
} Census;

/* Gives a row without a time that of the row above, and makes it a follower if it waits for that.
 */
void census_add_row(Reader *reader, Row *row);

/* Counts a row's cached tokens, unless they are unknown. */
static inline void census_add_cached_tokens(TraceFacts *facts, int32_t cached_tokens,
                                            int32_t prompt_tokens)
{
    if (cached_tokens >= 0) {
        facts->logged_cached_tokens += MIN(cached_tokens, prompt_tokens);
        facts->logged_prompt_tokens += prompt_tokens;
    }
}

#endif
