// A synthetic event does not trigger CSS :hover. This finds the page's :hover rules and applies them by attribute.
const HOVER_ATTRIBUTE = "data-dddk-hover";
const HOVER_PATTERN = /(?<!\\):hover\b/g;
const EMULATED_HOVER = `:is(:hover, [${HOVER_ATTRIBUTE}])`;
const REVEALING_PROPERTIES = ["display", "visibility", "opacity", "max-height"];
// By style sheet: {ruleCount, rules, imports, revealSelectors, pointerSelectors}.
const analysesBySheet = new WeakMap();
let hoveredElements = [];

function collectRules(parent, analysis) {
  for (const rule of parent.cssRules) {
    const { selectorText, styleSheet } = rule;
    if (styleSheet) analysis.imports.push(styleSheet);
    if (rule.cssRules?.length) collectRules(rule, analysis);
    if (!selectorText?.includes(":hover")) continue;
    analysis.rules.push(rule);
    for (const selector of selectorText.replaceAll(EMULATED_HOVER, ":hover").split(/,(?![^(]*\))/)) {
      const [subject, rest] = selector.split(HOVER_PATTERN);
      if (rest === undefined || !CSS.supports(`selector(${subject})`) || subject.includes("&")) continue;
      if (/[ >+~]/.test(rest.trimEnd()) && REVEALING_PROPERTIES.some((name) => rule.style.getPropertyValue(name))) analysis.revealSelectors.push(subject);
      else if (!rest.trim() && rule.style.cursor === "pointer") analysis.pointerSelectors.push(subject);
    }
  }
}

function analyzeSheet(sheet) {
  let ruleCount;
  try {
    ruleCount = sheet.cssRules.length;
  } catch {
    return []; // A cross-origin style sheet is unreadable without CORS.
  }
  if (analysesBySheet.get(sheet)?.ruleCount !== ruleCount) {
    analysesBySheet.set(sheet, { ruleCount, rules: [], imports: [], revealSelectors: [], pointerSelectors: [] });
    collectRules(sheet, analysesBySheet.get(sheet));
  }
  const analysis = analysesBySheet.get(sheet);
  return [analysis, ...analysis.imports.flatMap(analyzeSheet)];
}

const analyzeRoot = (root) => [...root.styleSheets, ...root.adoptedStyleSheets].flatMap(analyzeSheet);

// Return the elements of `root` that reveal content when hovered, and those that then get a pointer cursor.
export function findHoverTargets(root) {
  const analyses = analyzeRoot(root);
  return ["revealSelectors", "pointerSelectors"].map((key) => {
    const selectors = new Set(analyses.flatMap((analysis) => analysis[key]));
    return selectors.size ? root.querySelectorAll(`:is(${[...selectors].join()})`) : [];
  });
}

function handlePointerDown({ isTrusted, target }) {
  if (isTrusted && target.localName !== "dddk-widget") setHoverStyles([]);
}

// Style `elements` as hovered, until the next call or the visitor's next click in the page.
export function setHoverStyles(elements) {
  for (const element of hoveredElements) element.removeAttribute(HOVER_ATTRIBUTE);
  hoveredElements = elements;
  // Rewriting a rule in place keeps its position in the cascade, its specificity and its conditions.
  for (const root of new Set(elements.map((element) => element.getRootNode()))) {
    for (const rule of analyzeRoot(root).flatMap(({ rules }) => rules)) {
      if (!rule.selectorText.includes(HOVER_ATTRIBUTE)) rule.selectorText = rule.selectorText.replace(HOVER_PATTERN, EMULATED_HOVER);
    }
  }
  for (const element of elements) {
    element.setAttribute(HOVER_ATTRIBUTE, "");
    element.ownerDocument.addEventListener("pointerdown", handlePointerDown, true);
  }
}

// End the hover style of each element that is not one of `elements`.
export const retainHoverStyles = (elements) => setHoverStyles(hoveredElements.filter((element) => elements.includes(element)));
