/* For cases worked out from the rules. */
#ifndef TESTS_REFERENCE_WORKED_H
#define TESTS_REFERENCE_WORKED_H

#include "sim/base/numbers.h"
#include "tests/reference/trial.h"

/* The engine's replay. Fails the test unless its plain walk and the reference simulator agree. */
TrialReplay worked_replay(Arena *arena, const Trial *trial);

/* Once the trial is over, an unrelated prompt takes `blocks` blocks. Returns how many blocks a
 * prompt that starts with `letters` then finds. */
int32_t worked_survivors(Arena *arena, const Trial *trial, int32_t blocks, const char *letters);

#define assert_served(outcome, first_token_s, finish_s, times_preempted, tokens_cached)            \
    do {                                                                                           \
        assert_int_equal((outcome).end, KVSIM_COMPLETED);                                          \
        assert_near(ns_to_s((outcome).first_token_ns), first_token_s, 1e-8);                       \
        assert_near(ns_to_s((outcome).finish_ns), finish_s, 1e-8);                                 \
        assert_int_equal((outcome).preemptions, times_preempted);                                  \
        assert_int_equal((outcome).cached_tokens, tokens_cached);                                  \
    } while (0)

#endif
