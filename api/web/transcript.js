// Keeps the last lines of a command's output, within a limit, and turns them into plain text.

const ESCAPES = /\x1b(?:\[[ -?]*[@-~]|[\]PX^_][^\x00-\x1f]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f]/g;

export class Transcript {
  /** True once earlier output has been dropped. */
  isCut = false;
  #text = "";
  #firstLine = 0;
  #decoder = new TextDecoder();
  #mostLines;
  #mostCharacters;

  constructor(mostLines, mostCharacters) {
    [this.#mostLines, this.#mostCharacters] = [mostLines, mostCharacters];
  }

  add(bytes, { followsGap, isLast }) {
    if (followsGap) {
      this.#drop(this.#text.length);
      this.#decoder = new TextDecoder();
    }
    this.#text += this.#decoder.decode(bytes, { stream: !isLast });
    let start = this.#text.length - this.#text.endsWith("\n");
    for (let line = 0; line < this.#mostLines && start >= 0; line++) {
      start = start ? this.#text.lastIndexOf("\n", start - 1) : -1;
    }
    const excess = Math.max(start + 1, this.#text.length - this.#mostCharacters);
    if (excess > 0) this.#drop(excess);
  }

  /** Returns [number, text] for each line. A line keeps its number, so a selection survives new output. */
  lines() {
    const lines = this.#text.split("\n");
    if (!lines.at(-1)) lines.pop();
    return lines.map((line, index) => [this.#firstLine + index, `${plain(line)}\n`]);
  }

  #drop(characters) {
    this.#firstLine += this.#text.slice(0, characters).split("\n").length - 1;
    this.#text = this.#text.slice(characters);
    this.isCut = true;
  }
}

/** Of a line that carriage returns write again and again, as a progress bar does, only the last text is shown. */
const plain = (line) => line.replace(ESCAPES, "").split("\r").findLast(Boolean)?.replace(CONTROLS, "") ?? "";
