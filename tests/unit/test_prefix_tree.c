/* The size of the prefix tree, which is what a lookup costs. A block is one token. */
#include "sim/base/numbers.h"
#include "sim/kv/marks.h"
#include "sim/kv/pool.h"
#include "tests/support/testing.h"

enum {
    TURNS = 1000,
    BLOCKS_PER_TURN = 3
};

extern const KvsimPart eviction_lru;

static Path *conversation(Arena *arena, int32_t blocks)
{
    PathMaker *maker = ARENA_NEW(arena, PathMaker);
    path_maker_init(maker, arena, 1);
    const KvsimSegment segment = {.id = 7, .end_token = blocks};
    return path_create(maker, &(KvsimRequest){.segments = &segment, .segment_count = 1}, blocks);
}

static void a_long_conversation_is_one_run_in_the_pool(void **state)
{
    const int64_t now_ns = 0;
    Pool pool;
    pool_init(&pool, *state, (int64_t)TURNS * BLOCKS_PER_TURN, eviction_lru.eviction, &now_ns);
    for (int32_t turn = 1; turn <= TURNS; turn++) {
        const int32_t blocks = turn * BLOCKS_PER_TURN;
        assert_int_equal(pool_visit(&pool, conversation(*state, blocks), blocks, 0, NULL),
                         blocks - BLOCKS_PER_TURN);
        assert_int_equal(pool.copies.tree.node_count, 1);
    }
}

static void blocks_in_transfer_stay_apart_from_those_that_are_ready(void **state)
{
    const int64_t now_ns = 0;
    Pool pool;
    pool_init(&pool, *state, 10, eviction_lru.eviction, &now_ns);
    pool_visit(&pool, conversation(*state, 2), 2, 0, NULL);
    pool_visit(&pool, conversation(*state, 5), 5, NS_PER_S, NULL);
    assert_int_equal(pool_match(&pool, conversation(*state, 5), 5, now_ns).blocks, 2);
}

static void mark_all(Tree *tree, Path *path, int64_t mark)
{
    const int32_t blocks = path_shared_blocks(path);
    for (Walk walk = tree_walk_from(&tree->root, path); walk.node->end < blocks;) {
        marks_set(tree, marks_descend(tree, &walk, blocks), mark);
    }
}

static void nodes_join_only_where_their_marks_are_equal(void **state)
{
    Tree tree;
    tree_init(&tree, *state);
    for (int32_t turn = 1; turn <= TURNS; turn++) {
        mark_all(&tree, conversation(*state, turn * BLOCKS_PER_TURN), turn);
    }
    assert_int_equal(tree.node_count, 1);
    mark_all(&tree, conversation(*state, BLOCKS_PER_TURN), TURNS + 1);
    assert_int_equal(tree.node_count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_long_conversation_is_one_run_in_the_pool),
        ARENA_TEST(blocks_in_transfer_stay_apart_from_those_that_are_ready),
        ARENA_TEST(nodes_join_only_where_their_marks_are_equal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
