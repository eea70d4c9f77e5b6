#include "sim/cache/retention.h"

#include "sim/kv/marks.h"

/* A request, and the blocks that no later one has used. */
typedef struct {
    int64_t time_ns, blocks;
} Owner;

struct Retention {
    Arena *arena;
    KvsimSource source;
    KvsimRequest next;
    bool has_next, has_ended;
    int64_t ttl_ns;
    PathMaker paths;
    Tree tree;            /* a mark is twice the owner's index, plus 1 once the node is reused */
    VECTOR(Owner) owners; /* from index 1 */
    size_t first_live;
    RetentionTally tally;
};

Retention *retention_create(Arena *arena, KvsimSource source, int32_t block_size, int64_t ttl_ns)
{
    Retention *retention = ARENA_NEW(arena, Retention);
    *retention = (Retention){.arena = arena,
                             .source = source,
                             .ttl_ns = ttl_ns,
                             .first_live = 1,
                             .tally = {.gaps_ns = ARENA_NEW(arena, Histogram)}};
    path_maker_init(&retention->paths, arena, block_size);
    tree_init(&retention->tree, arena);
    VECTOR_PUSH(arena, &retention->owners, (Owner){0});
    return retention;
}

static void expire(Retention *retention, int64_t now_ns)
{
    const Owner *owners = retention->owners.items;
    while (retention->first_live < retention->owners.count &&
           now_ns - owners[retention->first_live].time_ns > retention->ttl_ns) {
        retention->tally.live_blocks -= owners[retention->first_live++].blocks;
    }
}

static void reuse(Retention *retention, const Node *node, const KvsimRequest *request)
{
    RetentionTally *tally = &retention->tally;
    const int32_t block_size = retention->paths.block_size;
    const size_t index = (size_t)(node->mark / 2);
    const int64_t blocks = node->end - node->start;
    tally->distinct_blocks -= blocks;
    tally->reused_blocks += node->mark % 2 == 0 ? blocks : 0;
    if (index < retention->first_live) {
        return;
    }
    Owner *owner = &retention->owners.items[index];
    owner->blocks -= blocks;
    tally->live_blocks -= blocks;
    const int64_t hit_blocks = MIN(node->end, request->prompt_tokens / block_size) - node->start;
    if (hit_blocks > 0 && !request->warmup) {
        tally->hit_tokens += hit_blocks * block_size;
        histogram_add(tally->gaps_ns, MAX(0, request->arrival_ns - owner->time_ns), hit_blocks);
    }
}

static void take_in(Retention *retention, const KvsimRequest *request)
{
    RetentionTally *tally = &retention->tally;
    const int64_t newest = (int64_t)retention->owners.count;
    /* The last token of an output is never computed. */
    const int32_t tokens = request->prompt_tokens + MAX(0, request->output_tokens - 1);
    const int32_t blocks = tokens / retention->paths.block_size;
    Path *path = path_create(&retention->paths, request, newest);
    const int32_t named = MIN(blocks, path_shared_blocks(path));
    expire(retention, request->arrival_ns);
    for (Walk walk = tree_walk_from(&retention->tree.root, path); walk.node->end < named;) {
        Node *node = marks_descend(&retention->tree, &walk, named);
        const bool was_known = node->mark != 0;
        if (was_known) {
            reuse(retention, node, request);
        }
        marks_set(&retention->tree, node, 2 * newest + was_known);
    }
    path_drop(path);
    VECTOR_PUSH(retention->arena, &retention->owners, (Owner){request->arrival_ns, blocks});
    tally->distinct_blocks += blocks;
    tally->live_blocks += blocks;
    tally->peak_blocks = MAX(tally->peak_blocks, tally->live_blocks);
    tally->prompt_tokens += request->warmup ? 0 : request->prompt_tokens;
}

bool retention_advance(Retention *retention, int64_t time_ns, KvsimError *error)
{
    while (!retention->has_ended) {
        if (!retention->has_next) {
            const KvsimNext next =
                retention->source.next(retention->source.context, &retention->next, error);
            if (next == KVSIM_NEXT_ERROR) {
                return false;
            }
            retention->has_ended = next == KVSIM_NEXT_END;
            retention->has_next = next == KVSIM_NEXT_REQUEST;
        } else if (retention->next.arrival_ns <= time_ns) {
            take_in(retention, &retention->next);
            retention->has_next = false;
        } else {
            break;
        }
    }
    expire(retention, time_ns);
    return true;
}

const RetentionTally *retention_tally(const Retention *retention)
{
    return &retention->tally;
}
