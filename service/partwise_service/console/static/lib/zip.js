// Packs files as a zip, uncompressed. The blob refers to the files, so they aren't held in memory.

const MOST_FILES = 0xfffe; // past these, a zip needs its 64-bit records
const MOST_BYTES = 0xfffffffe;
const [VERSION, UTF8_NAMES, FIRST_DAY] = [20, 0x800, 0x21];
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

/** `entries` are `[path, file]`. `onProgress` is told the share that is done. */
export async function zipOf(entries, onProgress) {
  if (entries.length > MOST_FILES) throw tooMuch();
  const [body, directory] = [[], []];
  let offset = 0;
  for (const [index, [path, file]] of entries.entries()) {
    const name = new TextEncoder().encode(path);
    const next = offset + 30 + name.length + file.size;
    if (next > MOST_BYTES) throw tooMuch();
    const about = [
      shorts(VERSION, UTF8_NAMES, 0, 0, FIRST_DAY),
      longs(await checksum(file), file.size, file.size),
      shorts(name.length, 0),
    ];
    body.push(longs(0x04034b50), ...about, name, file);
    directory.push(longs(0x02014b50), shorts(VERSION), ...about);
    directory.push(shorts(0, 0, 0), longs(0, offset), name);
    offset = next;
    onProgress((index + 1) / entries.length);
  }
  const [listing, total] = [new Blob(directory), entries.length];
  const end = [
    longs(0x06054b50),
    shorts(0, 0, total, total),
    longs(listing.size, offset),
    shorts(0),
  ];
  return new File([...body, listing, ...end], "dropped.zip");
}

async function checksum(file) {
  const reader = file.stream().getReader();
  let crc = -1;
  for (let bytes; (bytes = (await reader.read()).value);)
    for (let i = 0; i < bytes.length; i++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[i]) & 0xff];
  return ~crc;
}

const tooMuch = () => new Error("That is too much to pack here. Zip the folder, and drop the zip.");

const littleEndian = (width, values) =>
  Uint8Array.from(
    values.flatMap((value) => [0, 8, 16, 24].slice(0, width).map((n) => value >>> n)),
  );
const shorts = (...values) => littleEndian(2, values);
const longs = (...values) => littleEndian(4, values);
