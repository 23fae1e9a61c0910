// node score.mjs model.onnx rows.json: scores a list of records, and prints the outputs as JSON.
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

const CELLS = {
  float64: (cells) => Float64Array.from(cells, (cell) => cell ?? NaN),
  float32: (cells) => Float32Array.from(cells, (cell) => cell ?? NaN),
  int64: (cells) => BigInt64Array.from(cells, (cell) => BigInt(cell ?? -(2n ** 63n))),
  bool: (cells) => Uint8Array.from(cells),
  string: (cells) => cells.map((cell) => cell ?? "\u2400"),
};

const session = await ort.InferenceSession.create(readFileSync(process.argv[2]));
const rows = JSON.parse(readFileSync(process.argv[3], "utf8"));
const feeds = {};
for (const { name, type } of session.inputMetadata) {
  feeds[name] = new ort.Tensor(type, CELLS[type](rows.map((row) => row[name])), [rows.length]);
}
const outputs = Object.entries(await session.run(feeds));
const asText = outputs.map(([name, tensor]) => [name, Array.from(tensor.data, String)]);
console.log(JSON.stringify(Object.fromEntries(asText)));
