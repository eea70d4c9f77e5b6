#include "sim/kv/path.h"

#include <string.h>

#include "sim/base/numbers.h"

static size_t path_bytes(size_t spans)
{
    return sizeof(Path) + spans * sizeof(Span);
}

void path_maker_init(PathMaker *maker, Arena *arena, int32_t block_size)
{
    maker->arena = arena;
    maker->block_size = block_size;
    for (int size_class = 0; size_class < PATH_SIZE_CLASSES; size_class++) {
        maker->slabs[size_class] = slab_of(arena, path_bytes((size_t)1 << size_class));
    }
}

static Path *allocate(PathMaker *maker, size_t spans)
{
    int size_class = 0;
    while ((size_t)1 << size_class < spans) {
        size_class++;
    }
    const bool has_slab = size_class < PATH_SIZE_CLASSES;
    Slab *slab = has_slab ? &maker->slabs[size_class] : NULL;
    Path *path =
        has_slab ? slab_take(slab) : arena_resize(maker->arena, NULL, 1, path_bytes(spans));
    path->slab = slab;
    path->references = 1;
    return path;
}

Path *path_create(PathMaker *maker, const KvsimRequest *request, int64_t serial)
{
    const int32_t segments = request->segment_count;
    const int32_t last_token = segments > 0 ? request->segments[segments - 1].end_token : 0;
    Path *path = allocate(maker, (size_t)MIN(segments, last_token / maker->block_size) + 1);
    uint64_t key = hash_mix(request->adapter);
    int32_t count = 0;
    int32_t start_token = 0;
    int32_t start_block = 0;
    for (int32_t i = 0; i < segments; i++) {
        const KvsimSegment *segment = &request->segments[i];
        const int32_t end_block = segment->end_token / maker->block_size;
        key = hash_chain(key + (uint64_t)start_token, segment->id);
        if (end_block > start_block) {
            path->spans[count++] = (Span){key, end_block};
        }
        start_token = segment->end_token;
        start_block = end_block;
    }
    path->spans[count] = (Span){hash_chain(~key, (uint64_t)serial), INT32_MAX};
    path->span_count = count + 1;
    return path;
}

Path *path_of_spans(PathMaker *maker, const Span *spans, int32_t count)
{
    Path *path = allocate(maker, (size_t)count);
    memcpy(path->spans, spans, (size_t)count * sizeof *spans);
    path->span_count = count;
    return path;
}

int32_t path_span_of(const Path *path, int32_t block)
{
    int32_t low = 0;
    int32_t high = path->span_count - 1;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        if (path->spans[middle].end_block <= block) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}
