// Light or dark colours follow the system until the user chooses.

export function restoreTheme(): void {
  if (localStorage.calorTheme) document.documentElement.dataset.theme = localStorage.calorTheme;
}

export function switchTheme(): void {
  const present = localStorage.calorTheme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.calorTheme = present === "dark" ? "light" : "dark";
  restoreTheme();
}
