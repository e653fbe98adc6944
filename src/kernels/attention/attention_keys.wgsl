// Which queries a workgroup of attention takes, and which tiles of keys it goes through. With SKIPS, it leaves out the
// tiles that a mask hides from all its queries. Hook: may_attend (see masks.h).

const LOWEST = -0x1.fffffep+127f;
// Beside a score above this, a hidden one has no weight.
const SEEN = -1e29f;

struct Work { batch: u32, first_query: u32, first_tile: u32, turns: u32 }

// The first tile that may be seen, how many follow it, and whether some query saw nothing in them.
var<workgroup> seen_tiles: array<u32, 4>;

fn key_tiles() -> u32 { return (key_count() + TILE_KEYS - 1u) / TILE_KEYS; }

fn may_see(batch: u32, first_query: u32, tile: u32) -> bool {
  return may_attend(batch, first_query, min(first_query + TILE_QUERIES, query_count()) - 1u, tile * TILE_KEYS, min((tile + 1u) * TILE_KEYS, key_count()) - 1u);
}

fn work_of(group: u32, thread: u32) -> Work {
  if (SKIPS == 0u) { return Work(group / query_tiles(), group % query_tiles() * TILE_QUERIES, 0u, key_tiles()); }
  // Late queries see the most keys, so they start first.
  let batch = group % batch_count();
  let first_query = (query_tiles() - 1u - group / batch_count()) * TILE_QUERIES;
  if (thread == 0u) {
    var first = 0u;
    var end = key_tiles();
    while (first + 1u < end && !may_see(batch, first_query, first)) { first++; }
    while (first + 1u < end && !may_see(batch, first_query, end - 1u)) { end--; }
    seen_tiles = array(first, end - first, 0u, 0u);
  }
  let seen = workgroupUniformLoad(&seen_tiles);
  return Work(batch, first_query, seen[0], seen[1]);
}

// The hidden tiles come last. A turn past the end gives some tile.
fn first_key_of(work: Work, turn: u32) -> u32 {
  let tile = work.first_tile + turn;
  return select(tile, tile - key_tiles(), tile >= key_tiles()) * TILE_KEYS;
}

// If every key is masked for a query, softmax gives them equal weights, so the skipped tiles must be visited too.
fn turns_needed(work: Work, turn: u32, largest_score: f32) -> u32 {
  if (SKIPS == 0u || turn + 1u != work.turns || work.turns == key_tiles()) { return work.turns; }
  if (!(largest_score > SEEN)) { seen_tiles[2] = 1u; }
  return select(work.turns, key_tiles(), workgroupUniformLoad(&seen_tiles[2]) != 0u);
}
