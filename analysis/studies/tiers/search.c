#include "analysis/studies/tiers/search.h"

#include <math.h>

enum {
    GUIDED_REPLAYS = 3, /* of one family, after which the search halves what is left */
    USUAL_REPLAYS = 5,  /* for the progress bar */
    /* On a shorter trace, the figures of every family are worth more than their time. */
    LONG_SURVEY_REQUESTS = 20000
};

static const double NOTABLE_DECLINED_SHARE = 0.01;

bool stack_meets(const TierStack *stack, double target_hit_rate)
{
    return stack->result != NULL && stack->service.misses == 0 &&
           stack_hit_rate(stack) >= target_hit_rate;
}

bool stack_is_better(const TierStack *stack, const TierStack *other)
{
    if ((stack->service.misses == 0) != (other->service.misses == 0)) {
        return stack->service.misses == 0;
    }
    return stack_hit_rate(stack) != stack_hit_rate(other)
               ? stack_hit_rate(stack) > stack_hit_rate(other)
               : stack->cost_per_month < other->cost_per_month;
}

static bool is_cheaper(const TierStack *stack, const TierStack *other)
{
    return other == NULL || stack->cost_per_month < other->cost_per_month ||
           (stack->cost_per_month == other->cost_per_month &&
            stack->usable_bytes < other->usable_bytes);
}

static TierStack *largest_of(const StackFamily *family)
{
    return family->steps.items[family->steps.count - 1].stack;
}

/* Written through, DRAM in front of flash adds speed and no capacity, and never lowers the cost. So
 * it has nothing to add to flash that serves well by itself, and whose blocks are worth loading. */
static bool gains_from_dram(const TiersContext *context, const StackFamily *flash)
{
    const TierStack *stack = largest_of(flash);
    const KvsimResult *result = stack->result;
    const KvsimTierResult *tier = result->groups[result->group_count - 1].tiers;
    return stack->service.misses != 0 || stack_hit_rate(stack) < context->options.target_hit_rate ||
           scenario_has(context->group.scenario, "tier") || tier->dropped_blocks > 0 ||
           (double)tier->declined_tokens > NOTABLE_DECLINED_SHARE * (double)result->prompt_tokens;
}

/* Each family behind DRAM directly follows the same flash alone. */
static void drop_needless_families(TierCandidates *candidates)
{
    StackFamily *families = candidates->families.items;
    size_t kept = 0;
    for (size_t i = 0; i < candidates->families.count; i++) {
        if (!families[i].behind_dram || gains_from_dram(candidates->context, &families[kept - 1])) {
            families[kept++] = families[i];
        }
    }
    candidates->families.count = kept;
}

static bool replay_largest(TierCandidates *candidates, bool behind_dram_too, Progress progress,
                           KvsimError *error)
{
    const TiersContext *context = candidates->context;
    TierStacks stacks = {0};
    VECTOR_PUSH(context->arena, &stacks, candidates->alone);
    for (size_t i = 0; i < candidates->families.count; i++) {
        const StackFamily *family = &candidates->families.items[i];
        if (behind_dram_too || !family->behind_dram) {
            VECTOR_PUSH(context->arena, &stacks, largest_of(family));
        }
    }
    return stacks_replay(context, &stacks, progress, error);
}

bool search_survey(const StackSearch *search, Progress progress, KvsimError *error)
{
    TierCandidates *candidates = search->candidates;
    const TiersContext *context = candidates->context;
    const bool is_long = context->span.all_requests >= LONG_SURVEY_REQUESTS;
    candidates->alone->is_metered = true;
    if (!replay_largest(candidates, !is_long, progress, error)) {
        return false;
    }
    if (is_long) {
        drop_needless_families(candidates);
    }
    if (!replay_largest(candidates, true, (Progress){0}, error)) {
        return false;
    }
    TierStacks stacks = {0};
    for (size_t i = 0; i < candidates->families.count; i++) {
        const StackFamily *family = &candidates->families.items[i];
        for (size_t k = 0; largest_of(family)->service.misses != 0 && k < family->steps.count;
             k++) {
            if (family->steps.items[k].is_rung) {
                VECTOR_PUSH(context->arena, &stacks, family->steps.items[k].stack);
            }
        }
    }
    return stacks_replay(context, &stacks, (Progress){0}, error);
}

static FoundStack pick(const StackSearch *search, bool by_cost)
{
    FoundStack found = {0};
    for (size_t i = 0; i < search->candidates->families.count; i++) {
        StackFamily *family = &search->candidates->families.items[i];
        for (size_t k = 0; k < family->steps.count; k++) {
            TierStack *stack = family->steps.items[k].stack;
            const bool wins =
                by_cost
                    ? stack_meets(stack, search->target_hit_rate) && is_cheaper(stack, found.stack)
                    : stack->result != NULL &&
                          (found.stack == NULL || stack_is_better(stack, found.stack));
            found = wins ? (FoundStack){family, stack} : found;
        }
    }
    return found;
}

FoundStack search_best(const StackSearch *search)
{
    return pick(search, false);
}

/* The part of a family's ladder in which its smallest good stack may lie. */
typedef struct {
    size_t with_hits;  /* the steps below this have too few */
    size_t first, end; /* past the last that failed, and up to the first that is good */
    size_t replays;
    bool has_poor_service;
} OpenSteps;

static OpenSteps open_steps(const StackFamily *family, double target_hit_rate)
{
    OpenSteps open = {.end = family->steps.count};
    for (size_t i = 0; i < family->steps.count; i++) {
        const TierStack *stack = family->steps.items[i].stack;
        open.replays += stack->result != NULL;
        if (stack->result == NULL || i > open.end) {
            continue;
        }
        if (stack_meets(stack, target_hit_rate)) {
            open.end = i;
        } else {
            open.first = i + 1;
            open.with_hits = stack_hit_rate(stack) < target_hit_rate && !open.has_poor_service
                                 ? i + 1
                                 : open.with_hits;
            open.has_poor_service |= stack_hit_rate(stack) >= target_hit_rate;
        }
    }
    return open;
}

static double lru_hit_rate(const StackSearch *search, const StackFamily *family, double bytes)
{
    const TiersContext *context = search->candidates->context;
    const double fleet_bytes = family_is_shared(family) ? bytes : bytes * context->pools;
    return lru_curve_hit_rate(&context->cache.lru,
                              (int64_t)MIN(fleet_bytes / search->bytes_per_lru_block,
                                           (double)context->cache.lru.distinct_blocks));
}

/* The first open step that would reach the target, if hits grew as those of one LRU cache do. */
static size_t likely_step(const StackSearch *search, const StackFamily *family, OpenSteps open)
{
    const LadderStep *steps = family->steps.items;
    const TierStack *low = open.first > 0 ? steps[open.first - 1].stack : search->candidates->alone;
    const TierStack *high = steps[open.end].stack;
    const double share = share_of(search->target_hit_rate - stack_hit_rate(low),
                                  stack_hit_rate(high) - stack_hit_rate(low));
    const double low_bytes =
        open.first > 0 ? low->usable_bytes
                       : (double)search->candidates->context->group.config->engine.kv_blocks *
                             search->bytes_per_lru_block;
    const double from = lru_hit_rate(search, family, low_bytes);
    const double wanted = from + share * (lru_hit_rate(search, family, high->usable_bytes) - from);
    size_t step = open.first;
    while (step + 1 < open.end &&
           lru_hit_rate(search, family, steps[step].stack->usable_bytes) < wanted) {
        step++;
    }
    return step;
}

/* The family's next stack to replay; NULL if none could be cheaper than `best`, which may be NULL.
 */
static TierStack *next_of(const StackSearch *search, const StackFamily *family,
                          const TierStack *best)
{
    const LadderStep *steps = family->steps.items;
    const OpenSteps open = open_steps(family, search->target_hit_rate);
    for (size_t i = open.with_hits; open.has_poor_service && i < open.end; i++) {
        if (steps[i].is_rung && steps[i].stack->result == NULL &&
            is_cheaper(steps[i].stack, best)) {
            return steps[i].stack;
        }
    }
    if (open.end == family->steps.count || open.first == open.end) {
        return NULL;
    }
    size_t step = open.replays > GUIDED_REPLAYS || open.has_poor_service
                      ? (open.first + open.end - 1) / 2
                      : likely_step(search, family, open);
    while (step > open.first && !is_cheaper(steps[step].stack, best)) {
        step--;
    }
    return is_cheaper(steps[step].stack, best) ? steps[step].stack : NULL;
}

bool search_cheapest(const StackSearch *search, Progress progress, FoundStack *found,
                     KvsimError *error)
{
    const TierCandidates *candidates = search->candidates;
    for (int replays = 0;; replays++) {
        *found = pick(search, true);
        TierStack *next = NULL;
        for (size_t i = 0; i < candidates->families.count; i++) {
            TierStack *own = next_of(search, &candidates->families.items[i], found->stack);
            next = own != NULL && is_cheaper(own, next) ? own : next;
        }
        if (next == NULL) {
            return true;
        }
        progress_report(&progress, (double)replays / (replays + USUAL_REPLAYS));
        if (!stack_replay(candidates->context, next, error)) {
            return false;
        }
    }
}
