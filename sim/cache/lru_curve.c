#include "sim/cache/lru_curve.h"

#include <stdlib.h>

#include "sim/base/numbers.h"
#include "sim/base/vector.h"
#include "sim/kv/marks.h"

enum {
    MAX_TOTALS = 64
};

typedef struct {
    int64_t hit_blocks, prompt_tokens;
} HitTotals;

/* The totals before every `stride` requests. The stride doubles whenever the items fill up. */
typedef struct {
    HitTotals now, items[MAX_TOTALS];
    int64_t stride;
} HitHistory;

/* LRU's stack has the newest request's blocks on top, its first block highest. So a block's depth
 * is the blocks that later requests own, plus those before it that its own request still does. */
typedef struct {
    Arena *arena;
    PathMaker paths;
    Tree tree;             /* a mark is the request that owns the node, counted from 1 */
    VECTOR(int64_t) owned; /* a Fenwick tree of the blocks that each request owns, from index 1 */
    int64_t blocks;
    VECTOR(Knot) bends; /* changes of slope, unsorted */
    HitHistory history;
} LruStack;

static int64_t owned_up_to(const LruStack *stack, int64_t owner)
{
    int64_t blocks = 0;
    for (; owner > 0; owner &= owner - 1) {
        blocks += stack->owned.items[owner];
    }
    return blocks;
}

static void add_owner(LruStack *stack, int64_t blocks)
{
    const int64_t owner = (int64_t)stack->owned.count;
    const int64_t below = owned_up_to(stack, owner - 1) - owned_up_to(stack, owner & (owner - 1));
    VECTOR_PUSH(stack->arena, &stack->owned, blocks + below);
}

/* Moves the first blocks that `owner` still owns to the top of the stack. */
static void reuse(LruStack *stack, int64_t owner, int64_t blocks, bool counted)
{
    if (counted) {
        stack->history.now.hit_blocks += blocks;
        const int64_t depth = stack->blocks - owned_up_to(stack, owner);
        VECTOR_PUSH(stack->arena, &stack->bends, (Knot){.blocks = depth, .slope = 1});
        VECTOR_PUSH(stack->arena, &stack->bends, (Knot){.blocks = depth + blocks, .slope = -1});
    }
    for (; owner < (int64_t)stack->owned.count; owner += owner & -owner) {
        stack->owned.items[owner] -= blocks;
    }
}

static void push_prompt(LruStack *stack, const KvsimRequest *request)
{
    const int64_t newest = (int64_t)stack->owned.count;
    const int32_t blocks = request->prompt_tokens / stack->paths.block_size;
    Path *path = path_create(&stack->paths, request, newest);
    const int32_t named = MIN(blocks, path_shared_blocks(path));
    Walk walk = tree_walk_from(&stack->tree.root, path);
    int64_t owner = 0;
    int32_t start = 0;
    int32_t known = 0;
    while (walk.node->end < named) {
        Node *node = marks_descend(&stack->tree, &walk, named);
        if (node->mark != owner && owner != 0) {
            reuse(stack, owner, known - start, !request->warmup);
            start = known;
        }
        owner = node->mark;
        known = owner != 0 ? node->end : known;
        marks_set(&stack->tree, node, newest);
    }
    if (owner != 0) {
        reuse(stack, owner, known - start, !request->warmup);
    }
    path_drop(path);
    add_owner(stack, blocks);
    stack->blocks += blocks - known;
}

static int by_blocks(const void *left, const void *right)
{
    const Knot *a = left;
    const Knot *b = right;
    return (a->blocks > b->blocks) - (a->blocks < b->blocks);
}

static void tie_knots(Arena *arena, LruStack *stack, LruCurve *curve)
{
    VECTOR_PUSH(stack->arena, &stack->bends, (Knot){0});
    qsort(stack->bends.items, stack->bends.count, sizeof(Knot), by_blocks);
    Knot *knots = ARENA_ARRAY(arena, Knot, stack->bends.count);
    Knot *last = knots;
    for (size_t i = 0; i < stack->bends.count; i++) {
        const Knot *bend = &stack->bends.items[i];
        if (bend->blocks > last->blocks) {
            const int64_t gained = (bend->blocks - last->blocks) * last->slope;
            last[1] = (Knot){bend->blocks, last->hit_blocks + gained, last->slope};
            last++;
        }
        last->slope += bend->slope;
    }
    curve->knots = knots;
    curve->knot_count = (size_t)(last - knots) + 1;
    curve->distinct_blocks = stack->blocks;
}

static void history_save(HitHistory *history, int64_t requests)
{
    if (requests == MAX_TOTALS * history->stride) {
        for (size_t i = 0; i < MAX_TOTALS / 2; i++) {
            history->items[i] = history->items[2 * i];
        }
        history->stride *= 2;
    }
    if (requests % history->stride == 0) {
        history->items[requests / history->stride] = history->now;
    }
}

static double late_ceiling(const HitHistory *history, const LruCurve *curve)
{
    const HitTotals *halfway = &history->items[curve->requests / 2 / history->stride];
    return share_of((double)((history->now.hit_blocks - halfway->hit_blocks) * curve->block_size),
                    (double)(history->now.prompt_tokens - halfway->prompt_tokens));
}

bool lru_curve_measure(Arena *arena, const KvsimSource *source, int32_t block_size, LruCurve *curve,
                       KvsimError *error)
{
    *curve = (LruCurve){.block_size = block_size};
    LruStack stack = {.arena = arena_child(arena), .history.stride = 1};
    path_maker_init(&stack.paths, stack.arena, block_size);
    tree_init(&stack.tree, stack.arena);
    VECTOR_PUSH(stack.arena, &stack.owned, 0);
    KvsimRequest request = {0};
    KvsimNext next = KVSIM_NEXT_END;
    while ((next = source->next(source->context, &request, error)) == KVSIM_NEXT_REQUEST) {
        push_prompt(&stack, &request);
        if (!request.warmup) {
            stack.history.now.prompt_tokens += request.prompt_tokens;
            history_save(&stack.history, ++curve->requests);
        }
    }
    curve->prompt_tokens = stack.history.now.prompt_tokens;
    curve->late_ceiling = late_ceiling(&stack.history, curve);
    tie_knots(arena, &stack, curve);
    arena_destroy(stack.arena);
    return next == KVSIM_NEXT_END;
}

double lru_curve_hit_rate(const LruCurve *curve, int64_t blocks)
{
    size_t low = 0;
    for (size_t high = curve->knot_count - 1; low < high;) {
        const size_t middle = high - (high - low) / 2;
        if (curve->knots[middle].blocks <= blocks) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    const Knot *knot = &curve->knots[low];
    const int64_t hit_blocks = knot->hit_blocks + (blocks - knot->blocks) * knot->slope;
    return share_of((double)(hit_blocks * curve->block_size), (double)curve->prompt_tokens);
}

double lru_curve_ceiling(const LruCurve *curve)
{
    return lru_curve_hit_rate(curve, curve->distinct_blocks);
}

int64_t lru_curve_working_set(const LruCurve *curve, double hit_rate)
{
    if (hit_rate > lru_curve_ceiling(curve)) {
        return -1;
    }
    int64_t low = 0;
    for (int64_t high = curve->distinct_blocks; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (lru_curve_hit_rate(curve, middle) >= hit_rate) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}
