// Models that come from outside, as files and as links. A link holds its model in the fragment, which no server sees.
import { fromBase64 } from "./dom.js";
import facts from "./facts.js";

export const LINK_PREFIX = "#model-v1=";

class TooLarge extends Error {
  constructor(what) {
    super(`${what} is larger than the limit of ${facts.maxBytes.toLocaleString("en")} bytes.`);
  }
}

const decoded = (bytes) => new TextDecoder("utf-8", { fatal: true }).decode(bytes);
const withUnixLines = (text) => text.replace(/\r\n?/g, "\n");

export async function modelInFile(file) {
  if (file.size > facts.maxBytes) throw new TooLarge(file.name);
  const bytes = await file.arrayBuffer();
  try {
    return { name: file.name, text: withUnixLines(decoded(bytes)), options: {} };
  } catch {
    throw new Error(`${file.name} is not UTF-8 text; save it as UTF-8.`);
  }
}

/** gzip has a checksum, so a link that was cut or altered never opens as another model. */
export async function linkTo({ name, text, options }) {
  const packed = new Blob([JSON.stringify({ name, text, options })]).stream().pipeThrough(new CompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(packed).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return new URL(LINK_PREFIX + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""), location.href).href;
}

export async function modelInLink(fragment) {
  let size = 0;
  const limited = new TransformStream({
    transform(chunk, output) {
      size += chunk.length;
      if (size > 2 * facts.maxBytes) throw new TooLarge("The link's model"); // JSON's escapes can double a model.
      output.enqueue(chunk);
    },
  });
  try {
    if (!fragment.startsWith(LINK_PREFIX)) throw new RangeError();
    const packed = fromBase64(fragment.slice(LINK_PREFIX.length).replaceAll("-", "+").replaceAll("_", "/"));
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip")).pipeThrough(limited);
    const { name, text, options } = JSON.parse(decoded(await new Response(stream).arrayBuffer()));
    return { name: name.trim().slice(0, 100), text: withUnixLines(text), options: { ...options } };
  } catch {
    if (size > 2 * facts.maxBytes) throw new TooLarge("The link's model");
    throw new Error("This link is damaged or cut short, so its model could not be opened. Ask for the whole link.");
  }
}
