#include "analysis/studies/cache/measure.h"

static const double USUAL_SHARE_OF_CEILING = 0.9, LEVEL_SHARE_OF_CEILING = 0.99;
static const double LADDER_SHARE_OF_WORK = 0.7;

enum {
    LADDER_RUNGS = 7,
    EXACT_CURVE_STEPS = 8,     /* each point of the LRU curve is one part in this past the last */
    REPLAYED_CURVE_POINTS = 10 /* a doubling apart, where each takes a replay */
};

typedef struct {
    const CacheQuestion *question;
    CacheAnswer *answer;
} CacheTasks;

/* 1, 2, 5, 10, 20, ... */
static int64_t rung_blocks(int rung)
{
    static const int64_t steps[] = {1, 2, 5};
    int64_t blocks = steps[rung % 3];
    for (int tens = rung / 3; tens > 0; tens--) {
        blocks *= 10;
    }
    return blocks;
}

bool cache_usual_capacities(Arena *arena, CacheQuestion *question, KvsimError *error)
{
    const HitRateTarget level = {.hit_rate =
                                     LEVEL_SHARE_OF_CEILING * question->cache->ceiling.hit_rate};
    int64_t enough = 0;
    if (!prompt_cache_working_set(arena, question->cache, &level, &enough, error)) {
        return false;
    }
    int top = 0;
    while (rung_blocks(top) < MIN(enough, KVSIM_MAX_BLOCKS)) {
        top++;
    }
    for (int rung = MAX(0, top - LADDER_RUNGS + 1); rung <= top; rung++) {
        VECTOR_PUSH(arena, &question->capacities, rung_blocks(rung));
    }
    return true;
}

static void list_lru_curve(Arena *arena, const PromptCache *cache, CacheAnswer *answer)
{
    if (cache->setup.layout != NULL) {
        for (int halvings = REPLAYED_CURVE_POINTS - 1; halvings >= 0; halvings--) {
            if (cache->ceiling.blocks >> halvings > 0) {
                VECTOR_PUSH(arena, &answer->lru_curve,
                            (CachePoint){.blocks = cache->ceiling.blocks >> halvings});
            }
        }
        return;
    }
    const int64_t last = lru_curve_working_set(&cache->lru, cache->ceiling.hit_rate);
    for (int64_t blocks = 0; blocks < last;) {
        blocks = MIN(last, blocks + 1 + blocks / EXACT_CURVE_STEPS);
        VECTOR_PUSH(arena, &answer->lru_curve, (CachePoint){.blocks = blocks});
    }
}

/* The policies' points, and then those of the LRU curve. */
static bool measure_point(void *context, const Task *task, KvsimError *error)
{
    const CacheQuestion *question = ((const CacheTasks *)context)->question;
    CacheAnswer *answer = ((const CacheTasks *)context)->answer;
    const size_t capacities = question->capacities.count;
    const size_t count = question->policy_count * capacities;
    if (task->index >= count) {
        return prompt_cache_hit_rate(task->scratch, question->cache, NULL,
                                     &answer->lru_curve.items[task->index - count], error);
    }
    CachePoint *point = &answer->points[task->index];
    point->blocks = question->capacities.items[task->index % capacities];
    return prompt_cache_hit_rate(task->scratch, question->cache,
                                 &question->policies[task->index / capacities], point, error);
}

/* Each policy's, and then LRU's. */
static bool measure_working_set(void *context, const Task *task, KvsimError *error)
{
    const CacheQuestion *question = ((const CacheTasks *)context)->question;
    CacheAnswer *answer = ((const CacheTasks *)context)->answer;
    const size_t capacities = question->capacities.count;
    if (task->index == question->policy_count) {
        const HitRateTarget target = {NULL, answer->target_hit_rate, answer->lru_curve.items,
                                      answer->lru_curve.count};
        return prompt_cache_working_set(task->scratch, question->cache, &target,
                                        &answer->lru_working_set_blocks, error);
    }
    const HitRateTarget target = {&question->policies[task->index], question->target_hit_rate,
                                  &answer->points[task->index * capacities], capacities};
    answer->working_set_blocks[task->index] = -1;
    return target.hit_rate == 0 ||
           prompt_cache_working_set(task->scratch, question->cache, &target,
                                    &answer->working_set_blocks[task->index], error);
}

bool cache_measure(Arena *arena, const CacheQuestion *question, Progress progress,
                   CacheAnswer *answer, KvsimError *error)
{
    const size_t count = question->policy_count * question->capacities.count;
    const bool has_target = question->target_hit_rate > 0;
    *answer = (CacheAnswer){
        .points = ARENA_ARRAY(arena, CachePoint, count),
        .working_set_blocks = ARENA_ARRAY(arena, int64_t, question->policy_count),
        .target_hit_rate = has_target ? question->target_hit_rate
                                      : USUAL_SHARE_OF_CEILING * question->cache->ceiling.hit_rate};
    list_lru_curve(arena, question->cache, answer);
    CacheTasks context = {question, answer};
    ProgressPart ladder = {&progress, 0, has_target ? LADDER_SHARE_OF_WORK : 1};
    ProgressPart searching = {&progress, ladder.to, 1};
    const Tasks points = {.count = count + answer->lru_curve.count,
                          .threads = question->threads,
                          .context = &context,
                          .work = measure_point,
                          .progress = progress_of_part(&ladder)};
    const Tasks searches = {.count = question->policy_count + 1,
                            .threads = question->threads,
                            .context = &context,
                            .work = measure_working_set,
                            .progress = progress_of_part(&searching)};
    return tasks_run(arena, &points, error) && tasks_run(arena, &searches, error);
}
