#include "sim/kv/future.h"

#include <stdlib.h>

#include "sim/base/map.h"
#include "sim/base/numbers.h"
#include "sim/base/ranges.h"
#include "sim/base/vector.h"
#include "sim/kv/marks.h"

typedef struct {
    int64_t arrival_ns, place;
    Node *end;
    int64_t arrived_as; /* counts arrivals from 1; KVSIM_NEVER until then */
} Prompt;

/* A prompt that enters a span. */
typedef struct {
    int64_t turn;
    int32_t end_block;
    int32_t furthest_block; /* that it or a later one reaches */
} SpanUse;

/* A span in which some node ends. A long conversation is one span with a node for each turn, so
 * uses are listed here and not on the nodes, and a walk starts from where the last one was. */
typedef struct {
    Node *last_visited;
    VECTOR(SpanUse) uses; /* by turn */
} FutureSpan;

struct Future {
    PathMaker paths;
    Tree tree;
    Map spans;              /* by key */
    VECTOR(Prompt) prompts; /* by turn */
    int64_t *turn_at_place;
    FuturePoint now;
};

static FutureSpan *span_named(const Future *future, uint64_t key)
{
    const MapValue *found = map_find(&future->spans, key);
    return found != NULL ? found->pointer : NULL;
}

static uint64_t last_key_of(const Node *node)
{
    return node->path->spans[path_span_of(node->path, node->end - 1)].key;
}

static void visit(Future *future, Node *node)
{
    Arena *arena = future->paths.arena;
    MapValue *slot = map_put(arena, &future->spans, last_key_of(node));
    slot->pointer = slot->pointer != NULL ? slot->pointer : ARENA_NEW(arena, FutureSpan);
    ((FutureSpan *)slot->pointer)->last_visited = node;
}

/* From a node that lies wholly within the path's first blocks, as deep as is known. */
static Walk walk_towards(const Future *future, Path *path, int32_t blocks)
{
    for (int32_t i = blocks > 0 ? path_span_of(path, blocks - 1) : -1; i >= 0; i--) {
        FutureSpan *span = span_named(future, path->spans[i].key);
        if (span != NULL) {
            Node *node = span->last_visited;
            while (node->end > MIN(path->spans[i].end_block, blocks)) {
                node = node->parent;
            }
            if (node->end > (i > 0 ? path->spans[i - 1].end_block : 0)) {
                span->last_visited = node;
            }
            return tree_walk_from(node, path);
        }
    }
    return tree_walk_from((Node *)&future->tree.root, path);
}

static void add_prompt(Arena *arena, Future *future, const KvsimRequest *request)
{
    const int64_t place = (int64_t)future->prompts.count;
    Path *path = path_create(&future->paths, request, place);
    const int32_t blocks =
        MIN(request->prompt_tokens / future->paths.block_size, path_shared_blocks(path));
    Walk walk = walk_towards(future, path, blocks);
    while (walk.node->end < blocks) {
        visit(future, marks_descend(&future->tree, &walk, blocks));
    }
    path_drop(path);
    /* A follower comes after the request that it follows, whatever its estimate says. */
    const int64_t earliest_ns =
        request->follows && place > 0 ? future->prompts.items[place - 1].arrival_ns : 0;
    VECTOR_PUSH(arena, &future->prompts,
                (Prompt){MAX(request->arrival_ns, earliest_ns), place, walk.node, KVSIM_NEVER});
}

static int by_arrival(const void *left, const void *right)
{
    const Prompt *a = left;
    const Prompt *b = right;
    if (a->arrival_ns != b->arrival_ns) {
        return a->arrival_ns < b->arrival_ns ? -1 : 1;
    }
    return (a->place > b->place) - (a->place < b->place);
}

static void add_uses(Arena *arena, Future *future, const Node *end, int64_t turn)
{
    for (int32_t i = 0, block = 0; block < end->end; i++) {
        FutureSpan *span = span_named(future, end->path->spans[i].key);
        block = MIN(end->path->spans[i].end_block, end->end);
        if (span != NULL) {
            VECTOR_PUSH(arena, &span->uses, (SpanUse){turn, block, block});
        }
    }
}

static void find_furthest_blocks(FutureSpan *span)
{
    SpanUse *uses = span->uses.items;
    for (size_t i = span->uses.count; i-- > 1;) {
        uses[i - 1].furthest_block = MAX(uses[i - 1].end_block, uses[i].furthest_block);
    }
}

static void list_uses(Arena *arena, Future *future)
{
    if (future->prompts.count > 0) {
        qsort(future->prompts.items, future->prompts.count, sizeof(Prompt), by_arrival);
    }
    future->turn_at_place = ARENA_ARRAY(arena, int64_t, future->prompts.count);
    for (size_t turn = 0; turn < future->prompts.count; turn++) {
        const Prompt *prompt = &future->prompts.items[turn];
        future->turn_at_place[prompt->place] = (int64_t)turn;
        add_uses(arena, future, prompt->end, (int64_t)turn);
    }
    for (size_t i = 0; i < future->spans.capacity; i++) {
        if (future->spans.slots[i].used) {
            find_furthest_blocks(future->spans.slots[i].value.pointer);
        }
    }
}

Future *future_create(Arena *arena, int32_t block_size)
{
    Future *future = ARENA_NEW(arena, Future);
    path_maker_init(&future->paths, arena, block_size);
    tree_init(&future->tree, arena);
    return future;
}

bool future_read(Future *future, const KvsimSource *source, KvsimError *error)
{
    if (future == NULL) {
        return true;
    }
    if (source->rewind == NULL) {
        return FAIL(error, "a policy that sees the future needs a source that can be rewound");
    }
    for (;;) {
        KvsimRequest request = {.replica = -1};
        const KvsimNext next = source->next(source->context, &request, error);
        if (next == KVSIM_NEXT_END) {
            list_uses(future->paths.arena, future);
            return source->rewind(source->context, error);
        }
        if (next != KVSIM_NEXT_REQUEST || !request_check(&request, error)) {
            return false;
        }
        add_prompt(future->paths.arena, future, &request);
    }
}

void future_arrive(Future *future, int64_t place)
{
    if (future == NULL || place >= (int64_t)future->prompts.count) {
        return;
    }
    Prompt *prompts = future->prompts.items;
    Prompt *prompt = &prompts[future->turn_at_place[place]];
    if (prompt->arrived_as == KVSIM_NEVER) {
        prompt->arrived_as = ++future->now.arrivals;
    }
    while (future->now.first_pending < (int64_t)future->prompts.count &&
           prompts[future->now.first_pending].arrived_as != KVSIM_NEVER) {
        future->now.first_pending++;
    }
}

FuturePoint future_now(const Future *future)
{
    return future->now;
}

static int64_t next_turn(const Future *future, FuturePoint point, const Node *node)
{
    const FutureSpan *span = span_named(future, last_key_of(node));
    const SpanUse *uses = span->uses.items;
    size_t low = 0;
    for (size_t high = span->uses.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (uses[middle].turn < point.first_pending) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    for (; low < span->uses.count && uses[low].furthest_block >= node->end; low++) {
        if (uses[low].end_block >= node->end &&
            future->prompts.items[uses[low].turn].arrived_as > point.arrivals) {
            return uses[low].turn;
        }
    }
    return KVSIM_NEVER;
}

FuturePlace future_locate(const Future *future, KvsimPrefix prefix)
{
    Walk walk = walk_towards(future, (Path *)prefix.path, prefix.blocks);
    int32_t known = walk.node->end;
    while (known < prefix.blocks && known == walk.node->end) {
        Node *node = tree_next(&future->tree, &walk, prefix.blocks, &known);
        if (node == NULL) {
            break;
        }
        walk.node = span_named(future, last_key_of(node))->last_visited = node;
    }
    return (FuturePlace){walk.node, known};
}

FuturePlace future_shorten(FuturePlace place, int32_t blocks)
{
    while (place.node->start >= blocks) {
        place.node = place.node->parent;
    }
    return (FuturePlace){place.node, MIN(place.known_blocks, blocks)};
}

NextUse future_next_use(const Future *future, FuturePoint point, FuturePlace place, int32_t blocks)
{
    return place.known_blocks < blocks
               ? (NextUse){KVSIM_NEVER, place.known_blocks}
               : (NextUse){next_turn(future, point, place.node), place.node->start};
}
