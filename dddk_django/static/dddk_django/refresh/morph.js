// Updates elements in place, so that they keep their listeners, focus and scroll position.
const RESOURCE_TAGS = ["link", "noscript", "style"];
const FIELD_SELECTOR = "input:not([type=hidden]),select,textarea";

const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const isExecutableScript = (node) => node.localName === "script" && !node.type.includes("json");
// Such an element is never added, changed or removed.
const isIgnored = (node) =>
  isElement(node) &&
  (node.localName.startsWith("dddk-") || RESOURCE_TAGS.includes(node.localName) || isExecutableScript(node) || node.hasAttribute("data-dddk-preserve"));
// These attributes hold the visitor's state, or are hidden from scripts.
const isClientAttribute = (element, name) => name === "nonce" || (name === "open" && element.matches("details,dialog"));

// `getAttribute`, because a form's field named "id" shadows the property.
const getTagKey = (element) => `${element.localName}#${element.getAttribute("id") ?? ""}`;

function getContentKey(element) {
  const field = element.matches(FIELD_SELECTOR) ? element : element.querySelector(FIELD_SELECTOR);
  const link = element.matches("a") ? element : element.querySelector("a");
  return [getTagKey(element), element.getAttribute("class"), field?.name, field?.form?.getAttribute("action"), link?.getAttribute("href")].join();
}

export function morphElement(element, newElement) {
  if (element.isContentEditable) return;
  for (const name of element.getAttributeNames()) {
    if (!newElement.hasAttribute(name) && !isClientAttribute(element, name)) element.removeAttribute(name);
  }
  for (const attribute of newElement.attributes) {
    const { name, value } = attribute;
    if (element.getAttribute(name) !== value && !isClientAttribute(element, name)) element.setAttributeNode(attribute.cloneNode());
  }
  morphChildren(element, newElement);
}

export function morphChildren(parent, newParent) {
  const [children, newChildren] = [parent, newParent].map(({ childNodes }) => [...childNodes].filter((node) => !isIgnored(node)));
  const matches = matchElements(children.filter(isElement), newChildren.filter(isElement));
  const matchedElements = new Set(matches.values());
  for (const child of children) if (isElement(child) && !matchedElements.has(child)) child.remove();
  let cursor = parent.firstChild;
  // Advance to the next node that `isCandidate`, and remove the text and comments on the way.
  const advanceCursor = (isCandidate) => {
    while (cursor && (isIgnored(cursor) || !isCandidate(cursor))) {
      const node = cursor;
      cursor = node.nextSibling;
      if (!isElement(node)) node.remove();
    }
  };
  for (const newChild of newChildren) {
    const match = matches.get(newChild);
    advanceCursor(match ? isElement : () => true);
    if (match) {
      if (match === cursor) cursor = cursor.nextSibling;
      else parent.moveBefore ? parent.moveBefore(match, cursor) : parent.insertBefore(match, cursor);
      morphElement(match, newChild);
    } else if (!isElement(newChild) && cursor?.nodeType === newChild.nodeType) {
      if (cursor.data !== newChild.data) cursor.data = newChild.data;
      cursor = cursor.nextSibling;
    } else parent.insertBefore(newChild, cursor);
  }
  advanceCursor(() => false);
}

// Return the existing element for each new one: by its content if possible, else by its tag and id.
function matchElements(elements, newElements) {
  const [matches, unmatchedElements] = [new Map(), new Set(elements)];
  for (const getKey of [getContentKey, getTagKey]) {
    const candidates = Map.groupBy(unmatchedElements, getKey);
    for (const newElement of newElements) {
      const match = matches.has(newElement) ? null : candidates.get(getKey(newElement))?.shift();
      if (!match) continue;
      matches.set(newElement, match);
      unmatchedElements.delete(match);
    }
  }
  return matches;
}
