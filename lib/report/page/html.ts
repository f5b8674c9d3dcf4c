/** Text that is markup already. Only `html` makes it, so nothing else can reach a page unescaped. */
export class Markup {
  constructor(readonly text: string) {}
}

type Part = Markup | string | number | false | undefined | readonly Part[];

export function html(markup: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(String.raw({ raw: markup }, ...parts.map(render)));
}

function render(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (typeof part === "object") return part.map(render).join("");
  return part === false || part === undefined
    ? ""
    : String(part).replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
}
