/* The record of what a replica has cached, against a search of every earlier prompt. */

#include "sim/base/numbers.h"
#include "sim/metrics/reprefill.h"
#include "tests/reference/random_draws.h"
#include "tests/support/testing.h"

enum {
    PROMPTS = 600,
    MAX_SPANS = 60,
    SPAN_BLOCKS = 3
};

typedef struct {
    Span spans[MAX_SPANS + 1];
    int32_t count;         /* of shared spans */
    int32_t cached_blocks; /* how far it got */
} Prompt;

/* It starts as an earlier one does, and goes its own way from some span on. */
static void branch_from(Prompt *prompt, const Prompt *earlier, gsl_rng *random)
{
    const int32_t shared = between(random, 0, earlier->count);
    prompt->count = between(random, 1, MAX_SPANS);
    for (int32_t i = 0; i < prompt->count; i++) {
        const uint64_t key = hash_mix(gsl_rng_get(random));
        prompt->spans[i] = i < shared ? earlier->spans[i] : (Span){key, (i + 1) * SPAN_BLOCKS};
    }
    prompt->spans[prompt->count] = (Span){hash_mix(gsl_rng_get(random)), INT32_MAX};
}

static int32_t longest_cached_before(const Prompt *prompts, int32_t index)
{
    const Prompt *prompt = &prompts[index];
    int32_t longest = 0;
    for (const Prompt *other = prompts; other < prompt; other++) {
        int32_t shared = 0;
        while (shared < MIN(prompt->count, other->count) &&
               prompt->spans[shared].key == other->spans[shared].key) {
            shared++;
        }
        longest = MAX(longest, MIN(shared * SPAN_BLOCKS, other->cached_blocks));
    }
    return longest;
}

static void a_miss_counts_as_far_as_any_earlier_prompt_was_cached(void **state)
{
    PathMaker maker;
    path_maker_init(&maker, *state, 1);
    SeenPrefixes seen = seen_prefixes_of(*state, 1);
    Prompt *prompts = ARENA_ARRAY(*state, Prompt, PROMPTS);
    gsl_rng *random = random_stream(*state, 1, "prompts", 0);
    for (int32_t i = 1; i < PROMPTS; i++) {
        Prompt *prompt = &prompts[i];
        branch_from(prompt, &prompts[between(random, 0, i - 1)], random);
        const Path *path = path_of_spans(&maker, prompt->spans, prompt->count + 1);
        const int32_t once_cached = longest_cached_before(prompts, i);
        const int32_t hit = between(random, 0, once_cached);
        assert_int_equal(seen_prefixes_lost_blocks(&seen, path, hit, INT32_MAX), once_cached - hit);
        prompt->cached_blocks = between(random, hit, prompt->count * SPAN_BLOCKS);
        seen_prefixes_add(&seen, path, hit, prompt->cached_blocks);
    }
}

/* A replica of a very large fleet remembers 4,096 spans in each generation. */
static void a_prefix_is_forgotten_after_two_generations(void **state)
{
    PathMaker maker;
    path_maker_init(&maker, *state, 1);
    SeenPrefixes seen = seen_prefixes_of(*state, 1000);
    const Path *oldest = NULL;
    for (uint64_t i = 1; i <= 8193; i++) {
        const Span spans[] = {{hash_mix(i), SPAN_BLOCKS}, {i, INT32_MAX}};
        const Path *path = path_of_spans(&maker, spans, 2);
        oldest = oldest != NULL ? oldest : path;
        seen_prefixes_add(&seen, path, 0, SPAN_BLOCKS);
        assert_int_equal(seen_prefixes_lost_blocks(&seen, oldest, 0, INT32_MAX),
                         i <= 8192 ? SPAN_BLOCKS : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_miss_counts_as_far_as_any_earlier_prompt_was_cached),
        ARENA_TEST(a_prefix_is_forgotten_after_two_generations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
