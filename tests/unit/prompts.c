#include "tests/unit/prompts.h"

#include <string.h>

#include "sim/base/text.h"

StreamRequests prompts_of(Arena *arena, const char *words)
{
    StreamRequests prompts = {0};
    bool warmup = strchr(words, '|') != NULL;
    size_t count = 0;
    char **word = text_split(arena, words, ' ', &count);
    for (size_t i = 0; i < count; i++) {
        const int32_t blocks = (int32_t)strlen(word[i]);
        if (word[i][0] == '|') {
            warmup = false;
            continue;
        }
        KvsimSegment *segments = ARENA_ARRAY(arena, KvsimSegment, blocks);
        for (int32_t block = 0; block < blocks; block++) {
            segments[block] = (KvsimSegment){(unsigned char)word[i][block], block + 1};
        }
        KvsimRequest *request = prompts_add(arena, &prompts, (double)prompts.count, 0, blocks);
        request->segments = segments;
        request->segment_count = blocks;
        request->warmup = warmup;
    }
    return prompts;
}

KvsimRequest *prompts_add(Arena *arena, StreamRequests *prompts, double arrival_s, uint64_t id,
                          int32_t blocks)
{
    KvsimSegment *segment = ARENA_NEW(arena, KvsimSegment);
    *segment = (KvsimSegment){id, blocks};
    const KvsimRequest request = {.id = (int64_t)prompts->count,
                                  .arrival_ns = s_to_ns(arrival_s),
                                  .prompt_tokens = blocks,
                                  .output_tokens = 1,
                                  .segments = segment,
                                  .segment_count = 1};
    VECTOR_PUSH(arena, prompts, request);
    return &prompts->items[prompts->count - 1];
}

typedef struct {
    StreamRequests prompts;
    size_t next;
} PromptReader;

static KvsimNext next_prompt(void *context, KvsimRequest *request, KvsimError *error)
{
    (void)error;
    PromptReader *reader = context;
    if (reader->next == reader->prompts.count) {
        return KVSIM_NEXT_END;
    }
    *request = reader->prompts.items[reader->next++];
    return KVSIM_NEXT_REQUEST;
}

static bool rewind_prompts(void *context, KvsimError *error)
{
    (void)error;
    ((PromptReader *)context)->next = 0;
    return true;
}

KvsimSource prompts_source(Arena *arena, StreamRequests prompts)
{
    PromptReader *reader = ARENA_NEW(arena, PromptReader);
    reader->prompts = prompts;
    return (KvsimSource){reader, next_prompt, rewind_prompts};
}

CacheCounts prompts_replay(Arena *arena, StreamRequests prompts, const char *policy, int64_t blocks)
{
    KvsimError error = {0};
    Registry registry;
    PolicySpec spec;
    assert_ok(registry_load(arena, NULL, 0, &registry, &error), &error);
    assert_ok(policy_spec_parse(arena, &registry, policy, false, &spec, &error), &error);
    const KvsimSource source = prompts_source(arena, prompts);
    CacheCounts counts;
    assert_ok(cache_replay(arena, &(CacheSetup){.policy = &spec, .blocks = blocks, .block_size = 1},
                           &source, &counts, &error),
              &error);
    return counts;
}
