/* Under every policy, neither the fast paths nor an observer change anything. */
#include "tests/reference/difference.h"
#include "tests/reference/every_policy.h"
#include "tests/reference/property.h"
#include "tests/reference/random_trial.h"

enum {
    RESTLESS_TRIALS = 200,
    TRIALS_PER_POLICY = 16
};

static TrialWatch close_watch(const Trial *trial)
{
    const int64_t half_steps = 1 + (int64_t)(trial->config.seed % 37);
    return (TrialWatch){true, 1 + random_trial_step_ns(trial) * half_steps / 2};
}

static const char *difference_in_watched(Arena *arena, const TrialReplay *one,
                                         const TrialReplay *other)
{
    const char *found = difference_before(arena, one, other, INT64_MAX);
    found = found != NULL ? found : difference_in_results(arena, one, other);
    return found != NULL ? found : difference_in_samples(arena, one, other);
}

static const char *all_ways_agree(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    Trial stepped = *trial;
    stepped.config.plain_walk = true;
    Trial unchecked = *trial;
    unchecked.config.check_invariants = false;
    const TrialReplay plain = trial_try(arena, &stepped, close_watch(trial));
    const TrialReplay watched = trial_try(arena, trial, close_watch(trial));
    const TrialReplay unwatched = trial_try(arena, &unchecked, (TrialWatch){0});
    const char *found = difference_in_watched(arena, &plain, &watched);
    return found != NULL ? found : difference_in_results(arena, &plain, &unwatched);
}

static void plain_walk_and_fast_paths_agree_whether_watched_or_not(void **state)
{
    PolicyTexts names = every_policy(*state);
    property_holds(*state, (Property){every_policy_in_turn, all_ways_agree, &names},
                   TRIALS_PER_POLICY * (int64_t)names.count);
}

static void they_agree_whatever_a_plugin_does(void **state)
{
    property_holds(*state, (Property){every_whim, all_ways_agree, NULL}, RESTLESS_TRIALS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(plain_walk_and_fast_paths_agree_whether_watched_or_not),
        ARENA_TEST(they_agree_whatever_a_plugin_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
