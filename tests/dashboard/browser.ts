import { type Fleet, findChromium } from "@reshard/testkit";
import { type Browser, chromium } from "playwright-core";
import { expect } from "vitest";

export async function startBrowser(): Promise<Browser> {
  return chromium.launch({ executablePath: await findChromium(), args: ["--disable-gpu", "--disable-quic"] });
}

/** A tab that, when it is closed, has thrown nothing, broken no policy and spoken only to the orchestrator. */
export async function openTab(browser: Browser, fleet: Fleet) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 } });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const urls: string[] = [];
  const faults: string[] = [];
  context.on("request", (request) => urls.push(request.url()));
  page.on("framenavigated", (frame) => urls.push(frame.url()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));

  const button = (name: string) => page.getByRole("button", { name, exact: true });
  const eventually = <T>(look: () => Promise<T>) => expect.poll(look, { timeout: 60_000 });
  return {
    page,
    button,
    eventually,
    card: (name: string) => page.getByRole("region", { name, exact: true }),
    figure: (label: string) =>
      page.locator(".figure", { has: page.getByText(label, { exact: true }) }).first(),
    async signIn(token: string, hash = "") {
      await page.goto(`${fleet.url}/${hash}`);
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
    },
    /** Waits until the heading has this state, and these buttons and no others are offered. */
    async shows(state: string, buttons: string[]) {
      await page.locator("h1").getByText(state).waitFor();
      await eventually(() => page.locator(".heading button").allTextContents()).toEqual(buttons);
    },
    async confirm(name: string) {
      await button(name).click();
      await button(`Yes, ${name.toLowerCase()}`).click();
    },
    async [Symbol.asyncDispose]() {
      await context.close();
      expect(faults).toEqual([]);
      expect([...new Set(urls.map((url) => new URL(url).origin))]).toEqual([fleet.url]);
      expect(urls.filter((url) => url.includes(fleet.token) || url.includes(fleet.readToken))).toEqual([]);
    },
  };
}
