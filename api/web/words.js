// Splits typed text into words by a shell's rules of quoting, and quotes words again. Nothing is ever expanded.

/** An agent puts an element's index in its place. */
export const INDEX = "$(QUEUEING_INDEX)";

const PIECES = /\\\n|\\(?<escaped>.)|'(?<single>[^']*)'|"(?<double>(?:\\.|[^"\\])*)"|\$\(QUEUEING_INDEX\)|./gsu;
const IN_DOUBLE_QUOTES = /\\[$`"\\\n]|\$\(QUEUEING_INDEX\)|\$(?=[\w({@*#?$!-])|`/g;
const SHELL_SYNTAX = /^[|&;<>()$`*]$/;

/** The text cannot be split. `needsShell` says that a shell could read it. */
export class Unreadable extends Error {
  constructor(message, needsShell = false) {
    super(message);
    this.needsShell = needsShell;
  }
}

const onlyForShells = (sign) => new Unreadable(`Only a shell gives ${sign} a meaning`, true);

/** Refuses what a shell would act on, since passing that on as text is seldom what was meant. */
export function split(text, { allowsLines = false } = {}) {
  const words = [];
  let [word, hasLineEnded] = [null, false];
  for (const { 0: piece, groups } of text.matchAll(PIECES)) {
    if (piece === "\\\n") continue;
    if (/^[ \t\n]$/.test(piece)) {
      if (word !== null) words.push(word);
      word = null;
      hasLineEnded ||= piece === "\n" && words.length > 0;
    } else if (hasLineEnded && !allowsLines) {
      throw new Unreadable("A new line starts another command, unless a \\ ends the line before", true);
    } else {
      word = (word ?? "") + (groups.escaped ?? groups.single ?? unescaped(groups.double) ?? bare(piece, word));
    }
  }
  return word === null ? words : [...words, word];
}

const unescaped = (text) =>
  text?.replace(IN_DOUBLE_QUOTES, (found) => {
    if (found.length === 1) throw onlyForShells(found);
    return found === INDEX ? found : found.slice(1).replace("\n", "");
  });

function bare(piece, before) {
  if (piece === "'" || piece === '"') throw new Unreadable(`A ${piece} is not closed`);
  if (piece === "\\") throw new Unreadable("Nothing follows the last \\");
  const isHome = piece === "~" && (before === null || /^\w+=$/.test(before));
  if (SHELL_SYNTAX.test(piece) || isHome || (piece === "#" && before === null)) throw onlyForShells(piece);
  return piece;
}

/** Quotes a word as a shell would need it, so that it is plain where each ends. */
export const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** Spells out what cannot be seen, or would reorder the text, so that what is shown is what runs. */
export const visible = (text) =>
  text.replace(/(?![ \n\t])[\p{Cc}\p{Cf}\p{Z}]/gu, (letter) => `\\u{${letter.codePointAt(0).toString(16)}}`);
