#include "sim/kv/future.h"

#include <stdlib.h>

#include "sim/base/numbers.h"
#include "sim/base/ranges.h"
#include "sim/base/vector.h"
#include "sim/kv/marks.h"

typedef struct {
    int64_t arrival_ns, place;
    Node *end;
    int64_t arrived_as; /* counts arrivals from 1; KVSIM_NEVER until then */
} Prompt;

typedef VECTOR(int64_t) Turns;

struct Future {
    PathMaker paths;
    Tree tree; /* a mark, less 1, is an index into `uses` */
    VECTOR(Turns) uses;
    VECTOR(Prompt) prompts; /* by turn */
    int64_t *turn_at_place;
    FuturePoint now;
};

static void add_prompt(Arena *arena, Future *future, const KvsimRequest *request)
{
    const int64_t place = (int64_t)future->prompts.count;
    Path *path = path_create(&future->paths, request, place);
    const int32_t blocks =
        MIN(request->prompt_tokens / future->paths.block_size, path_shared_blocks(path));
    Walk walk = tree_walk_from(&future->tree.root, path);
    while (walk.node->end < blocks) {
        marks_descend(&future->tree, &walk, blocks);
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

static void list_uses(Arena *arena, Future *future)
{
    if (future->prompts.count > 0) {
        qsort(future->prompts.items, future->prompts.count, sizeof(Prompt), by_arrival);
    }
    future->turn_at_place = ARENA_ARRAY(arena, int64_t, future->prompts.count);
    for (size_t turn = 0; turn < future->prompts.count; turn++) {
        const Prompt *prompt = &future->prompts.items[turn];
        future->turn_at_place[prompt->place] = (int64_t)turn;
        for (Node *node = prompt->end; node->parent != NULL; node = node->parent) {
            if (node->mark == 0) {
                VECTOR_PUSH(arena, &future->uses, (Turns){0});
                node->mark = (int64_t)future->uses.count;
            }
            VECTOR_PUSH(arena, &future->uses.items[node->mark - 1], (int64_t)turn);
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
    const Turns *turns = &future->uses.items[node->mark - 1];
    size_t low = 0;
    for (size_t high = turns->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (turns->items[middle] < point.first_pending) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    while (low < turns->count &&
           future->prompts.items[turns->items[low]].arrived_as <= point.arrivals) {
        low++;
    }
    return low < turns->count ? turns->items[low] : KVSIM_NEVER;
}

FuturePlace future_locate(const Future *future, KvsimPrefix prefix)
{
    Walk walk = {.path = (Path *)prefix.path, .node = (Node *)&future->tree.root};
    int32_t known = 0;
    while (known < prefix.blocks && known == walk.node->end) {
        Node *node = tree_next(&future->tree, &walk, prefix.blocks, &known);
        if (node == NULL) {
            break;
        }
        walk.node = node;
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
