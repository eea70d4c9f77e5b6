/* The eviction rules on a bare cache, and LRU's curve. A word is a prompt, and a letter a block. */
#include <string.h>

#include "sim/base/hash.h"
#include "sim/base/text.h"
#include "sim/cache/lru_curve.h"
#include "tests/unit/prompts.h"

enum {
    RANDOM_TRACES = 40,
    RANDOM_PROMPTS = 40,
    LONGEST_PROMPT = 6
};

#define assert_hits(policy, blocks, words, hits)                                                   \
    assert_int_equal(                                                                              \
        prompts_replay(*state, prompts_of(*state, words), policy, blocks).cached_tokens, hits)

static void lru_trims_the_oldest_prompt_from_its_end(void **state)
{
    assert_hits("lru", 5, "abc xyz | abc", 2);
    assert_hits("lru", 2, "abcd | abcd", 2);
    assert_hits("lru", 4, "ab cd ab ef | ab", 2);
    assert_int_equal(prompts_replay(*state, prompts_of(*state, "abc xyz"), "lru", 4).evictions, 2);
}

static void lfu_keeps_what_was_hit_and_breaks_ties_by_age(void **state)
{
    assert_hits("lru", 2, "a a b c | a", 0);
    assert_hits("lfu", 2, "a a b c | a", 1);
    assert_hits("lfu", 2, "a a b c | b", 0);
    assert_hits("lfu", 2, "a a b c | c", 1);
}

static void slru_demotes_the_oldest_protected_block_to_the_young_end_of_probation(void **state)
{
    /* Three are protected and two may be, so at y, a joins probation behind x and y. */
    assert_hits("slru:protected_share=0.5", 4, "a a b b c c x y z | a", 1);
    assert_hits("slru:protected_share=0.5", 4, "a a b b c c x y z w | a", 0);
    assert_hits("slru:protected_share=0.5", 4, "a a b b c c x y z w v u | b c", 2);
    assert_hits("slru:protected_share=1", 4, "a a b b c c x y z w | a", 1);
}

static void s3fifo_admits_a_ghost_to_the_main_queue(void **state)
{
    const char *policy = "s3fifo:small_share=0.25";
    assert_hits(policy, 4, "a b c d e a p q r s t | a", 1);
    assert_hits(policy, 4, "a b c d e f p q r s t | f", 0);
    /* Three ghosts are kept, and a is the fourth oldest. */
    assert_hits(policy, 4, "a b c d e f g h a p q r s t | a", 0);
    /* Only the blocks that were there before count as returning. */
    assert_hits(policy, 4, "ab cd ef abx pq rs tu | abx", 2);
}

static void s3fifo_gives_a_round_for_each_hit_in_the_main_queue(void **state)
{
    const char *policy = "s3fifo:small_share=0.25";
    assert_hits(policy, 4, "a a b b c c d d e | a", 0);
    assert_hits(policy, 4, "a a b b c c d d a e | a", 1);
    assert_hits(policy, 4, "a a b b c c d d a e | b", 0);
}

static void arc_resists_a_scan_until_its_ghosts_return(void **state)
{
    assert_hits("arc", 4, "a a b b x y z w | a b", 2);
    /* x and y each come back as ghosts, so two blocks are now meant for what is new. */
    assert_hits("arc", 4, "a a b b x y z x y | a", 0);
    assert_hits("arc", 4, "a a b b x y z x y | z", 1);
    /* Then a's ghost wins one back, but z alone is within it, so b goes. */
    assert_hits("arc", 4, "a a b b x y z x y a | b", 0);
}

static void tlru_takes_the_cheap_tails_of_all_before_more_of_any(void **state)
{
    const char *policy = "tlru:threshold_tokens=3:next_prompt_tokens=1";
    assert_hits("lru", 8, "abcd efgh ijk | abcd", 1);
    assert_hits(policy, 8, "abcd efgh ijk | abcd", 2);
    assert_hits(policy, 8, "abcd efgh ijk | efgh", 3);
    /* Six blocks are spare, and the seventh is LRU's choice. */
    assert_hits(policy, 4, "abcd efgh ijk | abcd", 1);
    assert_hits("tlru:threshold_tokens=0", 8, "abcd efgh ijk | abcd", 1);
}

static void belady_turns_away_what_is_needed_last(void **state)
{
    assert_hits("lru", 2, "a b c a b c", 0);
    assert_hits("belady", 2, "a b c a b c", 2);
    /* One run, of which only the first two blocks return. */
    assert_hits("belady", 4, "abcd xy ab xy", 4);
}

static const char *random_words(Arena *arena, uint64_t seed)
{
    Text words = {.arena = arena};
    for (int prompt = 0; prompt < RANDOM_PROMPTS; prompt++) {
        seed = hash_chain(seed, 1);
        text_add(&words, prompt > 0 ? " " : "");
        for (uint64_t block = 0; block <= seed % LONGEST_PROMPT; block++) {
            text_add(&words, "%c", (char)('a' + (seed >> (8 + 4 * block)) % (block == 0 ? 3 : 2)));
        }
    }
    return text_string(&words);
}

/* Belady's rule with every block on its own: a block is the first `length` letters of a word. */
typedef struct {
    size_t word, length;
} Block;

static size_t next_use(char **words, size_t after, Block block)
{
    do {
        after++;
    } while (after < RANDOM_PROMPTS && strncmp(words[after], words[block.word], block.length) != 0);
    return after;
}

static int64_t best_hits(Arena *arena, const char *text, size_t capacity)
{
    size_t count = 0;
    char **words = text_split(arena, text, ' ', &count);
    Block *cached = ARENA_ARRAY(arena, Block, capacity + LONGEST_PROMPT);
    size_t held = 0;
    int64_t hits = 0;
    for (size_t word = 0; word < count; word++) {
        size_t found = 0;
        for (size_t i = 0; i < held; i++) {
            found += strncmp(words[word], words[cached[i].word], cached[i].length) == 0;
        }
        hits += (int64_t)found;
        for (size_t length = found + 1; length <= strlen(words[word]); length++) {
            cached[held++] = (Block){word, length};
        }
        while (held > capacity) {
            size_t worst = 0;
            size_t worst_key = 0;
            for (size_t i = 0; i < held; i++) {
                const size_t key =
                    next_use(words, word, cached[i]) * (LONGEST_PROMPT + 1) + cached[i].length;
                worst = key > worst_key ? i : worst;
                worst_key = MAX(key, worst_key);
            }
            cached[worst] = cached[--held];
        }
    }
    return hits;
}

static void belady_equals_the_rule_block_by_block_and_bounds_the_others(void **state)
{
    static const char *const others[] = {"lru",    "fifo", "lfu",  "slru",
                                         "s3fifo", "arc",  "tlru", "predictive"};
    for (uint64_t seed = 0; seed < RANDOM_TRACES; seed++) {
        const char *words = random_words(*state, seed);
        const StreamRequests prompts = prompts_of(*state, words);
        const int64_t blocks = 1 + (int64_t)seed % 20;
        const int64_t best = best_hits(*state, words, (size_t)blocks);
        assert_int_equal(prompts_replay(*state, prompts, "belady", blocks).cached_tokens, best);
        for (size_t i = 0; i < COUNT_OF(others); i++) {
            assert_in_range(prompts_replay(*state, prompts, others[i], blocks).cached_tokens, 0,
                            best);
        }
    }
}

static LruCurve curve_of(Arena *arena, StreamRequests prompts)
{
    KvsimError error = {0};
    const KvsimSource source = prompts_source(arena, prompts);
    LruCurve curve;
    assert_ok(lru_curve_measure(arena, &source, 1, &curve, &error), &error);
    return curve;
}

static void the_curve_from_one_pass_equals_a_replay_at_every_size(void **state)
{
    for (uint64_t seed = 0; seed < RANDOM_TRACES / 4; seed++) {
        const StreamRequests prompts = prompts_of(*state, random_words(*state, seed));
        for (size_t i = 0; i < prompts.count; i++) {
            prompts.items[i].warmup = i < seed;
            prompts.items[i].prompt_tokens += (int32_t)(i % 3); /* private blocks */
        }
        const LruCurve curve = curve_of(*state, prompts);
        for (int64_t blocks = 1; blocks <= curve.distinct_blocks; blocks++) {
            const CacheCounts counts = prompts_replay(*state, prompts, "lru", blocks);
            assert_near(lru_curve_hit_rate(&curve, blocks),
                        (double)counts.cached_tokens / (double)counts.prompt_tokens, 0);
        }
    }
}

static void the_working_set_is_the_smallest_capacity_that_reaches_the_target(void **state)
{
    /* When abc returns, its blocks are the third, fourth and fifth from the top. */
    const LruCurve curve = curve_of(*state, prompts_of(*state, "abc xy abc pq"));
    assert_int_equal(curve.distinct_blocks, 7);
    assert_near(lru_curve_ceiling(&curve), 0.3, 0);
    assert_int_equal(lru_curve_working_set(&curve, 0.1), 3);
    assert_int_equal(lru_curve_working_set(&curve, 0.11), 4);
    assert_int_equal(lru_curve_working_set(&curve, 0.3), 5);
    assert_int_equal(lru_curve_working_set(&curve, 0.31), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(lru_trims_the_oldest_prompt_from_its_end),
        ARENA_TEST(lfu_keeps_what_was_hit_and_breaks_ties_by_age),
        ARENA_TEST(slru_demotes_the_oldest_protected_block_to_the_young_end_of_probation),
        ARENA_TEST(s3fifo_admits_a_ghost_to_the_main_queue),
        ARENA_TEST(s3fifo_gives_a_round_for_each_hit_in_the_main_queue),
        ARENA_TEST(arc_resists_a_scan_until_its_ghosts_return),
        ARENA_TEST(tlru_takes_the_cheap_tails_of_all_before_more_of_any),
        ARENA_TEST(belady_turns_away_what_is_needed_last),
        ARENA_TEST(belady_equals_the_rule_block_by_block_and_bounds_the_others),
        ARENA_TEST(the_curve_from_one_pass_equals_a_replay_at_every_size),
        ARENA_TEST(the_working_set_is_the_smallest_capacity_that_reaches_the_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
