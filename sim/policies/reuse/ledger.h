/* The latest stretches of finished requests, oldest first. As time passes, each teaches a hazard
 * whether it returned in the age bin that it has just left. */
#ifndef SIM_POLICIES_REUSE_LEDGER_H
#define SIM_POLICIES_REUSE_LEDGER_H

#include "sim/kv/tree.h"
#include "sim/policies/reuse/hazard.h"

/* The two kinds return on such different scales that each has a hazard of its own. */
typedef enum {
    STRETCH_OWN,    /* the end of a request: its conversation so far */
    STRETCH_SHARED, /* what others branch from: a system prompt, a document */
    STRETCH_KINDS
} StretchKind;

/* Consecutive blocks of a finished request that share a past. */
typedef struct {
    int64_t released_ns;
    int64_t taken_ns; /* when blocks were last taken */
    Node *end_node;   /* NULL once a later stretch has it */
    uint64_t user;    /* path_owner() of its request */
    int32_t first_block, end_block;
    int32_t open_block;     /* the first that no later request has taken */
    int32_t fresh_block;    /* the first that its request brought to the history */
    int32_t prompt_blocks;  /* of its request */
    int32_t uses;           /* before that request */
    float gap_bin;          /* running mean of the age bins in which it returned */
    int32_t watched_blocks; /* open before the takings that are still to be learned */
    float returned;         /* share of those that returned */
    Traits traits;
    uint8_t kind;
    uint8_t left_behind; /* the level that `traits` takes once those are learned */
} Stretch;

/* What is read at every bin, kept apart so that ageing stays in the processor's cache. */
typedef struct {
    int64_t released_ns;
    float stake; /* its weight times hazard_scale(), lately */
    uint8_t kind;
    uint8_t news_bin; /* its age when blocks were taken, until that is learned */
    bool open;        /* it has more to teach */
} Ageing;

typedef struct {
    Arena *arena;
    int64_t now_ns;     /* the owner keeps it */
    Stretch *stretches; /* two rings of `room` entries, indexed by serial number */
    Ageing *ageings;
    int64_t room, oldest, next;
    int64_t cursors[AGE_BINS]; /* the first stretch that has not left each bin */
    float sampled[AGE_BINS];   /* passages since the last one that was learned from, in samples */
    float mean_blocks;
    Hazard hazards[STRETCH_KINDS];
} Ledger;

/* `memory` is as for hazard_init(). Serial numbers start at 1. */
void ledger_init(Ledger *ledger, Arena *arena, double memory);

/* NULL if it is forgotten. The pointer is good until the next ledger_add(). */
static inline Stretch *ledger_at(const Ledger *ledger, int64_t serial)
{
    return serial >= ledger->oldest ? &ledger->stretches[serial & (ledger->room - 1)] : NULL;
}

/* Teaches the hazards what has happened up to now. */
void ledger_learn(Ledger *ledger);
/* Adds a stretch that is released now. */
void ledger_add(Ledger *ledger, const Stretch *stretch);
/* Takes its open blocks before `end_block`. They have `returned` if a new prompt asked for them;
 * otherwise they only stop being watched. */
void ledger_take(Ledger *ledger, Stretch *stretch, int32_t end_block, bool returned);

#endif
