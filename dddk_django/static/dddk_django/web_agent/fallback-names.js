// Names for an element that has no accessible name: its tooltip, or else a guess from its icon.
import { isSkipped } from "../widget/private-fields.js";
import { redactUrl } from "./url-redaction.js";

const MAX_PART_COUNT = 8;
const TOOLTIP_ATTRIBUTE = /^(title|(data-)?([a-z]+-)?(original-title|title|tool-?tip|tip|tippy|balloon|hint)(-(content|text|title|label|html))?|mattooltip|data-(bs-)?content|content)$/;
// A tooltip attribute may hold an option instead of the text.
const TOOLTIP_OPTION = /^(|true|false|top|bottom|left|right|tooltip)$/;
const ICON_CLASS = /^(fa[srlb]?|bi|mdi|ri|ti|la|ph|bx|pi|ion|oi|lucide|feather|octicon|glyphicon|dashicons)-|(^|[-_])ico(n|ns)?[-_]|[-_]icon$/i;
const GENERIC_WORDS = new Set(
  `fa fas far fal fab bi mdi ri ti la ph bx pi ion oi lucide feather octicon glyphicon dashicons material symbols ui js ico icon icons img image svg
  btn button link solid regular light brands outline outlined fill filled fw xs sm md lg xl small large primary secondary default ghost rounded
  flex inline block relative absolute active selected clicked disabled hover focus state corner all widget pointer cursor only ql`.split(/\s+/),
);
// Utility classes (w-4, text-gray-500, md:flex) and generated ones (css-1x2y3z) describe no purpose.
const STYLE_CLASS = /\d|[:[/]|^(text|bg|border|[mp][trblxyse]?|[wh]|d|float|pull|items|justify|align|shadow|css|sc)-/;

const getParts = (element) => [element, ...[...element.querySelectorAll("*")].slice(0, MAX_PART_COUNT)].filter((part) => !isSkipped(part));

export function getTooltip(element) {
  const { parentElement } = element;
  // A disabled button gets no mouse events, so its tooltip is on a wrapper.
  const wrappers = parentElement?.childNodes.length <= 3 && parentElement.childElementCount === 1 ? [parentElement] : [];
  for (const part of [...getParts(element), ...wrappers]) {
    const attribute = [...part.attributes].find(({ name, value }) => TOOLTIP_ATTRIBUTE.test(name) && !TOOLTIP_OPTION.test(value));
    // A tooltip may be HTML, or one of UIkit's options.
    if (attribute) return (/(?:^|;)\s*title:([^;]*)/.exec(attribute.value)?.[1] ?? attribute.value).replace(/<\/?[a-z][^<>]*>/gi, " ");
  }
  const describedBy = element.ariaDescribedByElements ?? [];
  const isField = element.matches("input, select, textarea, [contenteditable]");
  const candidates = isField ? [] : [...describedBy, ...getParts(element).slice(1), element.nextElementSibling];
  const isTooltip = (candidate) =>
    candidate && !candidate.firstElementChild && !isSkipped(candidate) && (describedBy.includes(candidate) || candidate.matches("[role=tooltip], [class*=tooltip], .tip, .sr-only, .visually-hidden"));
  return candidates.find(isTooltip)?.textContent ?? "";
}

export function splitWords(identifier) {
  const words = identifier.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase().split(/[^\p{L}\d]+/u);
  return [...new Set(words)].filter((word) => word && !GENERIC_WORDS.has(word) && !/^\d+(x|px)$/.test(word)).join(" ");
}

function getImageName(part) {
  const { backgroundImage, maskImage, content } = getComputedStyle(part);
  const source = part.getAttribute("src") ?? (part.localName === "use" ? part.href.baseVal : `${backgroundImage}${maskImage}${content}`.match(/url\("(.*?)"\)/)?.[1]);
  if (!source || /^(data|blob):/.test(source)) return "";
  // A static file's name may contain its hash, as in trash.3f2a9c1b.svg.
  const name = part.localName === "use" ? source.split("#").at(-1) : source.split(/[?#]/)[0].split("/").at(-1).split(".")[0];
  return redactUrl(`/${name}`) === `/${name}` ? name.replaceAll("%20", " ") : "";
}

export const hasIconClass = (element) => [...element.classList].some((name) => ICON_CLASS.test(name));

// Return a guess from the icon's class, image file or id, in that order of reliability.
export function guessIconName(element) {
  const parts = getParts(element);
  const getClasses = (part, predicate) => [...part.classList].filter(predicate).join(" ");
  const sources = [
    (part) => part.dataset?.icon ?? part.dataset?.lucide ?? getClasses(part, (name) => ICON_CLASS.test(name)),
    // An icon font with ligatures draws a word, which is often hidden from screen readers.
    (part) => (part.matches("mat-icon, :is(i, span):is([class*=material-], [class*=icon])") && !part.firstElementChild && /^[a-z_]{3,30}$/.test(part.textContent.trim()) ? part.textContent : ""),
    getImageName,
    (part) => (/^(:|_r_|«)|\d{3}/.test(part.id) ? "" : (part.getAttribute("id") ?? "")),
    (part) => getClasses(part, (name) => !STYLE_CLASS.test(name)),
  ];
  // A color swatch has its value in an attribute.
  const value = element.dataset?.color ?? element.dataset?.value;
  if (/^#?[a-z\d ]{1,20}$/i.test(value ?? "") && element.style.backgroundColor) return value;
  for (const getSource of sources) {
    const name = parts.map((part) => splitWords(getSource(part))).find(Boolean);
    if (name) return `${name} icon`;
  }
  return "";
}
