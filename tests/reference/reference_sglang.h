/* SGLang's scheduler in the reference simulator: one replica under "lru", page by page and step by
 * step. It has no followers, adapters or hybrid models. */
#ifndef TESTS_REFERENCE_REFERENCE_SGLANG_H
#define TESTS_REFERENCE_REFERENCE_SGLANG_H

#include "tests/reference/trial.h"

/* How often the rules that are SGLang's own came into play. */
typedef struct {
    int64_t cut_prompts, stalled_decodes, reserve_refusals, retractions, duplicate_pages, hits;
    int64_t wasted_decodes;
} SglangCorners;

/* Fills the outcomes. */
TrialReplay reference_sglang_replay(Arena *arena, const Trial *trial, SglangCorners *corners);

#endif
