#include "tests/reference/reference_radix.h"

#include "sim/base/hash.h"
#include "tests/reference/reference_list.h"

/* Requests share a page if their segments agree up to its end. */
static uint64_t page_name(const RadixPool *pool, const KvsimRequest *row, int32_t index)
{
    uint64_t name = hash_chain(1, (uint64_t)index);
    int32_t start = 0;
    for (int32_t i = 0; i < row->segment_count; i++) {
        name = hash_chain(hash_chain(name, (uint64_t)start), row->segments[i].id);
        start = row->segments[i].end_token;
        if (start >= (index + 1) * pool->page_tokens) {
            return name | 1;
        }
    }
    return hash_chain(hash_chain(2, (uint64_t)row->id), (uint64_t)index) | 1;
}

static RadixPage *find_page(const RadixPool *pool, const RadixPath *path, int32_t index)
{
    const uint64_t name = page_name(pool, path->row, index);
    for (size_t i = 0; i < pool->tree.count; i++) {
        if (pool->tree.items[i]->name == name) {
            return pool->tree.items[i];
        }
    }
    return NULL;
}

static RadixPage *lock_page(RadixPool *pool, RadixPage *page)
{
    assert_non_null(page);
    page->locks++;
    PLAIN_REMOVE(&pool->evictable, page);
    return page;
}

int64_t radix_free_tokens(const RadixPool *pool)
{
    return (pool->empty_pages + (int64_t)pool->evictable.count) * pool->page_tokens;
}

int32_t radix_match(const RadixPool *pool, const RadixPath *path, int32_t tokens, int32_t *unlocked)
{
    int32_t pages = 0;
    *unlocked = 0;
    for (; pages < tokens / pool->page_tokens; pages++) {
        const RadixPage *page = find_page(pool, path, pages);
        if (page == NULL) {
            break;
        }
        *unlocked += page->locks == 0;
    }
    return pages;
}

static void end_node(RadixPath *path)
{
    if (path->inserted_pages > 0) {
        path->pages.items[path->inserted_pages - 1]->ends_node = true;
    }
}

void radix_lock(RadixPool *pool, RadixPath *path, int32_t pages)
{
    for (int32_t i = 0; i < pages; i++) {
        RadixPage *page = lock_page(pool, find_page(pool, path, i));
        VECTOR_PUSH(pool->arena, &path->pages, page);
    }
    path->inserted_pages = pages;
    end_node(path);
}

void radix_make_room(RadixPool *pool, int64_t tokens)
{
    while ((int64_t)pool->empty_pages * pool->page_tokens < tokens && pool->evictable.count > 0) {
        const RadixPage *page = pool->evictable.items[0];
        do {
            PLAIN_REMOVE(&pool->evictable, page);
            PLAIN_REMOVE(&pool->tree, page);
            pool->empty_pages++;
            page = page->parent;
        } while (page != NULL && !page->ends_node);
    }
}

void radix_extend(RadixPool *pool, RadixPath *path, int32_t tokens)
{
    while ((int32_t)path->pages.count * pool->page_tokens < tokens) {
        radix_make_room(pool, 1);
        assert_true(pool->empty_pages > 0);
        pool->empty_pages--;
        RadixPage *page = ARENA_NEW(pool->arena, RadixPage);
        page->locks = 1;
        VECTOR_PUSH(pool->arena, &path->pages, page);
    }
}

void radix_insert(RadixPool *pool, RadixPath *path, int32_t tokens)
{
    bool is_in_new_node = false;
    for (; pool->caches && path->inserted_pages < tokens / pool->page_tokens;
         path->inserted_pages++) {
        RadixPage **own = &path->pages.items[path->inserted_pages];
        RadixPage *known = find_page(pool, path, path->inserted_pages);
        if (known != NULL) {
            *own = lock_page(pool, known);
            pool->empty_pages++;
            pool->corners->duplicate_pages++;
        } else {
            if (!is_in_new_node) {
                end_node(path);
            }
            is_in_new_node = true;
            (*own)->name = page_name(pool, path->row, path->inserted_pages);
            (*own)->parent = path->inserted_pages > 0 ? own[-1] : NULL;
            VECTOR_PUSH(pool->arena, &pool->tree, *own);
        }
    }
    end_node(path);
}

void radix_release(RadixPool *pool, RadixPath *path)
{
    while (path->pages.count > 0) {
        RadixPage *page = path->pages.items[--path->pages.count];
        if (page->name == 0) {
            pool->empty_pages++;
        } else if (--page->locks == 0) {
            VECTOR_PUSH(pool->arena, &pool->evictable, page);
        }
    }
    path->inserted_pages = 0;
}
