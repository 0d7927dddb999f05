// The made-up conversations that "Try an example" loads.
const EXAMPLE_CSV = `conversation,timestamp,speaker,text
late parcel,2026-10-05 09:00:00,Ann,hi where is my order
late parcel,2026-10-05 09:02:10,Agent,Could you send me the order number?
late parcel,2026-10-05 09:02:55,Ann,"It's 4417. This is the third time that you have lost it, and I'm fed up!"
late parcel,2026-10-05 09:04:30,Agent,It seems that it went to Portugal.
late parcel,2026-10-05 09:04:45,Ann,Portugal? You're kidding!
late parcel,2026-10-05 09:05:40,Agent,I'll send a new one today.
late parcel,2026-10-05 09:06:05,Ann,I hate this company.
new password,2026-10-06 14:20:00,Cy,How do I change my password?
new password,2026-10-06 14:20:35,Agent,"Open Settings, and choose Account."
new password,2026-10-06 14:21:50,Cy,"Great, thanks so much!"
`;

/** Creates the example's file. */
export function createExampleFile() {
  return new File([EXAMPLE_CSV], "example.csv");
}
