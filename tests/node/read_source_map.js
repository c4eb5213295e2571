// Prints what npm's `source-map` makes of an ECMA-426 map: node read_source_map.js MAP LINES
const fs = require("fs");
const { SourceMapConsumer } = require("source-map");

const [path, count] = process.argv.slice(2);
SourceMapConsumer.with(fs.readFileSync(path, "utf8"), null, (map) => {
  const origins = Array.from({ length: Number(count) }, (_, index) => {
    const { source, line, column, name } = map.originalPositionFor({ line: index + 1, column: 0 });
    if (source === null) return null;
    // JavaScript slices by UTF-16 code units, as the format counts columns.
    const text = map.sourceContentFor(source).split("\n")[line - 1].slice(column);
    return { source, line, name, text };
  });
  console.log(JSON.stringify(origins));
});
